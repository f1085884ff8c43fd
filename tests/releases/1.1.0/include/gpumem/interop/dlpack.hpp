/** @file
 *  Lending blocks to other libraries through DLPack 1.x, and borrowing their tensors. */
#ifndef GPUMEM_INTEROP_DLPACK_HPP
#define GPUMEM_INTEROP_DLPACK_HPP

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "../gpumem.hpp"

#if DLPACK_MAJOR_VERSION != 1
#error "gpumem/interop/dlpack.hpp needs DLPack 1.x"
#endif

namespace gpumem {
namespace detail {

template <class T>
constexpr DLDataType arithmetic_dlpack_type() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8,
                "specialise gpumem::dlpack_type for this element type");
  constexpr DLDataTypeCode code = std::is_same_v<T, bool>       ? kDLBool
                                  : std::is_floating_point_v<T> ? kDLFloat
                                  : std::is_signed_v<T>         ? kDLInt
                                                                : kDLUInt;
  return {code, 8 * sizeof(T), 1};
}

// Fills in the strides of a row-major array without gaps, and returns its number of elements.
inline std::size_t lay_out(span<const std::int64_t> shape, std::vector<std::int64_t>& strides) {
  strides.resize(shape.size());
  std::size_t count = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] < 0) {
      fail(GPUMEM_ERROR_INVALID_ARGUMENT, "gpumem: axis %zu has a negative length", axis);
    }
    strides[axis] = static_cast<std::int64_t>(count);
    count = checked_product(count, static_cast<std::size_t>(shape[axis]));
  }
  return count;
}

// What stands behind one exported tensor.
class dlpack_loan {
 public:
  dlpack_loan(std::shared_ptr<const void> owner, std::vector<std::int64_t> shape, DLDataType type,
              std::size_t element_bytes)
      : owner_(std::move(owner)), shape_(std::move(shape)) {
    const std::size_t bytes = checked_product(lay_out(shape_, strides_), element_bytes);
    const auto* const first = static_cast<const char*>(owner_.get());
    gpumem_pointer_info_t info{};
    if (bytes != 0) {
      info = pointer_info(first);
      if (!info.block) {
        fail(GPUMEM_ERROR_INVALID_ARGUMENT, "gpumem: %p is not in a block", owner_.get());
      }
      const auto offset = static_cast<std::size_t>(first - static_cast<char*>(info.block));
      size_check{"to_dlpack", first}.require_within(0, bytes / element_bytes,
                                                    (info.block_bytes - offset) / element_bytes);
      block_ = info.block;
    } else if (first) {
      // An empty tensor may point past the end of its block.
      info = block_around(first);
      if (!info.block) info = block_around(first - 1);
    }
    device_ = info.block ? info.device : current_device();

    managed_.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed_.manager_ctx = this;
    managed_.deleter = end;
    DLTensor& tensor = managed_.dl_tensor;
    tensor.data = block_ ? const_cast<char*>(first) : nullptr;
    tensor.device = info.kind == GPUMEM_KIND_PINNED    ? DLDevice{kDLCUDAHost, 0}
                    : info.kind == GPUMEM_KIND_MANAGED ? DLDevice{kDLCUDAManaged, 0}
                                                       : DLDevice{kDLCUDA, device_};
    tensor.ndim = static_cast<std::int32_t>(shape_.size());
    tensor.dtype = type;
    tensor.shape = shape_.data();
    tensor.strides = strides_.data();
  }
  dlpack_loan(const dlpack_loan&) = delete;
  dlpack_loan& operator=(const dlpack_loan&) = delete;

  void hand_over(stream_view producer, stream_view consumer) {
    if (!block_) return;
    const device_guard device(device_);
    (void)producer.done();  // It refuses a capture.
    // The consumer's stream may be gone when the loan ends, so no use can be recorded then.
    require_ok(api().gpumem_record_stream(block_, consumer));
    if (consumer.given()) {
      event produced(timing::off);
      produced.record(producer);
      consumer.wait(produced);
    } else {
      producer.synchronize();
    }
  }

  DLManagedTensorVersioned& managed() noexcept { return managed_; }

 private:
  static void end(DLManagedTensorVersioned* managed) noexcept {
    delete static_cast<dlpack_loan*>(managed->manager_ctx);
  }

  std::shared_ptr<const void> owner_;
  std::vector<std::int64_t> shape_;
  std::vector<std::int64_t> strides_;
  const void* block_ = nullptr;
  int device_ = 0;
  DLManagedTensorVersioned managed_{};
};

}  // namespace detail

/** How DLPack names `T`. It knows `bool`, integers, `float` and `double`; specialise it for
 *  others, such as `__half`. */
template <class T>
inline constexpr DLDataType dlpack_type = detail::arithmetic_dlpack_type<T>();

/** Lends the elements at `data`, which lie in a gpumem block, as a row-major tensor of `shape`.
 *
 *  The tensor shares ownership with `data` until its deleter is called, which the consumer does
 *  once. It is read-only if `T` is const. Later work on `consumer` waits for the work queued so far
 *  on `producer`; without a `consumer`, this call does. The block is reused only after the work
 *  queued on `consumer`, or else on the legacy stream, up to its free. Either stream may be
 *  destroyed first. It is refused in a graph capture. */
template <class T>
[[nodiscard]] DLManagedTensorVersioned* to_dlpack(std::shared_ptr<T> data,
                                                  std::vector<std::int64_t> shape,
                                                  stream_view producer, stream_view consumer = {}) {
  auto loan = std::make_unique<detail::dlpack_loan>(std::move(data), std::move(shape),
                                                    dlpack_type<std::remove_cv_t<T>>, sizeof(T));
  loan->hand_over(producer, consumer);
  if (std::is_const_v<T>) loan->managed().flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  return &loan.release()->managed();
}

/** Owns a tensor that another library has lent. It can be moved, not copied. */
class dlpack_tensor {
 public:
  /** Takes over `managed`, even if it throws because that is not of DLPack 1.x.
   *
   *  `on` is the stream that the producer was told of, and that you use the tensor on. It must
   *  outlive this object: the producer may reuse the memory as soon as it has it back, so the
   *  destructor first waits for `on`. Leave it out if the host alone uses the tensor. */
  explicit dlpack_tensor(DLManagedTensorVersioned* managed, stream_view on = {})
      : managed_(managed, returner{on, GPUMEM_CURRENT_DEVICE}) {
    if (!managed || managed->version.major != DLPACK_MAJOR_VERSION) {
      detail::fail(GPUMEM_ERROR_INVALID_ARGUMENT, "gpumem: this is no tensor of DLPack 1.x");
    }
    if (get().device.device_type == kDLCUDA) managed_.get_deleter().device = get().device.device_id;
  }

  /** Its device, shape, strides and type. */
  const DLTensor& get() const noexcept { return managed_->dl_tensor; }

  /** The elements, in the memory that `get().device` names. Throws unless they are of type `T`,
   *  row-major without gaps, and writable or asked for as const. */
  template <class T>
  span<T> as() const {
    const DLTensor& tensor = get();
    constexpr DLDataType wanted = dlpack_type<std::remove_cv_t<T>>;
    if (tensor.dtype.code != wanted.code || tensor.dtype.bits != wanted.bits ||
        tensor.dtype.lanes != wanted.lanes) {
      refuse("has another element type");
    }
    if (!std::is_const_v<T> && (managed_->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
      refuse("is read-only; ask for const elements");
    }
    if (tensor.ndim < 0) refuse("has a negative number of axes");
    const span<const std::int64_t> shape(tensor.shape, static_cast<std::size_t>(tensor.ndim));
    std::vector<std::int64_t> strides;
    const std::size_t count = detail::lay_out(shape, strides);
    if (count == 0) return {};
    for (std::size_t axis = 0; tensor.strides && axis < shape.size(); ++axis) {
      if (shape[axis] > 1 && tensor.strides[axis] != strides[axis]) {
        refuse("is not row-major without gaps; make it contiguous, or use get()");
      }
    }
    const auto address = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
    if (address % alignof(T) != 0) refuse("is not aligned for its elements");
    return {reinterpret_cast<T*>(address), count};
  }

 private:
  // Not a stream callback: a deleter may call CUDA, or take Python's lock.
  struct returner {
    void operator()(DLManagedTensorVersioned* managed) const noexcept {
      try {
        if (on.given()) {
          const device_guard guard(device);
          on.synchronize();
        }
      } catch (...) {
        // A faulted device runs no more work, and the producer must still get its tensor back.
      }
      if (managed->deleter) managed->deleter(managed);
    }

    stream_view on;
    int device;
  };

  [[noreturn]] static void refuse(const char* reason) {
    detail::fail(GPUMEM_ERROR_INVALID_ARGUMENT, "gpumem: the tensor %s", reason);
  }

  std::unique_ptr<DLManagedTensorVersioned, returner> managed_;
};

}  // namespace gpumem

#endif
