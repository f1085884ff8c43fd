#include "residency/residency.hpp"

#include "transfer/operation.hpp"

namespace gpumem::internal {
namespace {

void require_steerable(Operation& operation, Address range, size_t bytes) {
  const End end = End::src(kAnyDirection);
  Side side = operation.resolve(range, bytes, end);
  operation.classify(side, bytes, end);
  if (side.kind != GPUMEM_KIND_MANAGED)
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p is not managed memory", pointer_to(range));
  if (!operation.context().has(GPUMEM_FEATURE_PREFETCH)) {
    fail(GPUMEM_ERROR_UNSUPPORTED, "device %d takes no prefetch or advice",
         operation.context().device());
  }
}

}  // namespace

void Residency::pin(Address range, size_t bytes) {
  if (bytes >= kAbsurdBytes)
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%zu bytes leave the address space", bytes);
  if (directory_.table().pool_at(range) || directory_.table().pool_at(range + bytes - 1)) {
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p is gpumem's own memory", pointer_to(range));
  }
  Driver& driver = directory_.driver();
  // Through the directory, so that unpinning knows to wait for it.
  Context& context = directory_.memory_of(driver.context_on(driver.current_device())).context();
  std::map<Address, Context*> entry{{range, &context}};
  if (!context.pin(range, bytes)) {
    fail(GPUMEM_ERROR_OUT_OF_MEMORY, "the driver could not pin %s", Readable(bytes).c_str());
  }
  const std::lock_guard lock(mutex_);
  // An entry that is still here is from a lost context.
  pinned_.erase(range);
  pinned_.merge(entry);
}

void Residency::unpin(Address range) {
  std::unique_lock lock(mutex_);
  auto entry = pinned_.extract(range);
  lock.unlock();
  if (!entry)
    fail(GPUMEM_ERROR_INVALID_ARGUMENT, "%p is not the start of a range from gpumem_pin",
         pointer_to(range));
  Cleanup put_back([&] {
    lock.lock();
    pinned_.insert(std::move(entry));
  });
  directory_.for_each_memory(Directory::kAllDevices,
                             [](ContextMemory& memory) { memory.clock().wait_for_device(); });
  put_back.dismiss();
  entry.mapped()->unpin(range);
}

void Residency::prefetch(Address range, size_t bytes, int device, Stream handle) {
  const StreamRef stream = directory_.resolve_stream(handle);
  Operation operation(directory_, stream, Completion::queued);
  stream.refuse_capture("a prefetch");
  require_steerable(operation, range, bytes);
  operation.run([&] { operation.context().prefetch(range, bytes, device, handle); });
}

void Residency::advise(Address range, size_t bytes, gpumem_advice_t advice, int device) {
  // Advice is on no stream. This one only lends its context and its checks.
  const StreamRef stream = directory_.resolve_stream(GPUMEM_STREAM_PER_THREAD);
  Operation operation(directory_, stream, Completion::queued);
  require_steerable(operation, range, bytes);
  operation.context().advise(range, bytes, advice, device);
}

}  // namespace gpumem::internal
