// DLPack's ownership and stream order, with this file as the other library.
#include <cuda_runtime_api.h>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <gpumem/interop/dlpack.hpp>

#include "shared_block.hpp"
#include "wrappers/support.hpp"

namespace {

using gpumem::memory_kind;
using lengths = std::vector<std::int64_t>;

// A whole segment of ints, so that a block that may be reused is.
constexpr std::int64_t kCount = 1 << 19;

// Two rows of three in host memory. It counts the calls of its deleter.
struct foreign_tensor {
  foreign_tensor() {
    managed.version = {1, 0};
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensorVersioned* self) {
      ++static_cast<foreign_tensor*>(self->manager_ctx)->returns;
    };
    managed.dl_tensor = {values, {kDLCPU, 0}, 2, {kDLInt, 32, 1}, shape, strides, sizeof(int)};
  }

  int values[7] = {-1, 0, 1, 2, 3, 4, 5};
  std::int64_t shape[2] = {2, 3};
  std::int64_t strides[2] = {3, 1};
  DLManagedTensorVersioned managed{};
  int returns = 0;
};

// Exports and gives back at once. The result's pointers are stale.
template <class T>
DLTensor lent(const std::shared_ptr<T>& data, const lengths& shape,
              gpumem::stream_view producer = {}, gpumem::stream_view consumer = {}) {
  DLManagedTensorVersioned* managed = gpumem::to_dlpack(data, shape, producer, consumer);
  const DLTensor tensor = managed->dl_tensor;
  managed->deleter(managed);
  return tensor;
}

template <class T, memory_kind Kind>
DLTensor described() {
  return lent(gpumem::make_shared_array<T, Kind>(1), {});
}

void check_that_consumer_holds(std::shared_ptr<unsigned char> data,
                               const gpumem::stream& producer) {
  const gpumem::stream consumer;
  DLManagedTensorVersioned* managed =
      gpumem::to_dlpack(std::move(data), {kBlockBytes}, producer, consumer);
  const std::size_t reserved = gpumem::stats().reserved_bytes;
  gpumem::check(gpumem_set_setting("cache_limit", "0"));
  gate consuming(consumer);
  managed->deleter(managed);
  gpumem::check(gpumem_stream_synchronize(nullptr));  // It was allocated there.
  CHECK(consuming.holding());
  CHECK(gpumem::stats().reserved_bytes == reserved);
  consuming.open();
  gpumem::check(gpumem_set_setting("cache_limit", nullptr));
}

}  // namespace

TEST_CASE("An exported tensor describes its elements and shares their ownership") {
  const auto before = live_blocks();
  auto buffer = std::make_shared<gpumem::buffer<int>>(counting(26));
  const int* const first = buffer->data() + 2;
  DLManagedTensorVersioned* managed =
      gpumem::to_dlpack(std::shared_ptr<const int>(buffer, first), {2, 3, 4}, {});
  buffer.reset();

  const DLTensor& tensor = managed->dl_tensor;
  CHECK(managed->version.major == 1);
  CHECK(managed->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK(tensor.data == first);
  CHECK(tensor.device.device_type == kDLCUDA);
  CHECK(lengths(tensor.shape, tensor.shape + tensor.ndim) == lengths{2, 3, 4});
  CHECK(lengths(tensor.strides, tensor.strides + tensor.ndim) == lengths{12, 4, 1});
  ints host(24);
  gpumem::download(host.data(), first, host.size());
  CHECK(host == counting(24, 2));
  managed->deleter(managed);
  CHECK(live_blocks() == before);
}

TEST_CASE("Kinds, devices and element types get DLPack's names") {
  CHECK(described<int, memory_kind::pinned>().device.device_type == kDLCUDAHost);
  CHECK(described<int, memory_kind::managed>().device.device_type == kDLCUDAManaged);
  CHECK(described<bool, memory_kind::device>().dtype.code == kDLBool);
  CHECK(described<std::uint8_t, memory_kind::device>().dtype.code == kDLUInt);
  CHECK(described<std::int16_t, memory_kind::device>().dtype.code == kDLInt);
  CHECK(described<float, memory_kind::device>().dtype.code == kDLFloat);
  CHECK(described<double, memory_kind::device>().dtype.bits == 64);
  const int last = gpumem::device_count() - 1;
  const gpumem::device_guard guard(last);
  CHECK(described<int, memory_kind::device>().device.device_id == last);
}

TEST_CASE("An export must fit in a block, and may be empty") {
  const auto six = gpumem::make_shared_array<int>(6);
  CHECK_REFUSED(lent(six, {7}), "overrun");
  CHECK_REFUSED(lent(std::shared_ptr<int>(six, six.get() + 1), {6}), "overrun");
  CHECK_REFUSED(lent(six, {-2, -3}), "negative");
  CHECK_REFUSED(lent(six, {INT64_MAX, 4}), "overflows");
  CHECK_REFUSED(lent(std::make_shared<int>(), {1}), "not in a block");
  CHECK(six.use_count() == 1);
  const gpumem::dlpack_tensor none(gpumem::to_dlpack(std::shared_ptr<int>(), {3, 0}, {}));
  CHECK(none.as<int>().empty());
  const auto whole = gpumem::make_shared_array<int, gpumem::memory_kind::pinned>(64);
  for (const int offset : {0, 64}) {
    const DLTensor empty = lent(std::shared_ptr<int>(whole, whole.get() + offset), {0});
    CHECK(empty.data == nullptr);
    CHECK(empty.device.device_type == kDLCUDAHost);
  }
}

TEST_CASE("The consumer's stream waits for the producer's, or else the host does") {
  const gpumem::stream producer;
  const gpumem::stream consumer;
  const auto data = gpumem::make_shared_array<int>(1, producer);
  SECTION("with a stream") {
    const gate producing(producer);
    const gpumem::dlpack_tensor tensor(gpumem::to_dlpack(data, {1}, producer, consumer));
    std::this_thread::sleep_for(gate::briefly);
    CHECK(producing.holding());
    CHECK_FALSE(consumer.done());
  }
  SECTION("without") {
    const gate producing(producer, gate::briefly);
    const gpumem::dlpack_tensor tensor(gpumem::to_dlpack(data, {1}, producer));
    CHECK_FALSE(producing.holding());
  }
}

TEST_CASE("An exported block stays in place, and outlasts the work of a stream that has gone") {
  gpumem::trim();
  const gpumem::stream producer;
  auto consumer = std::make_unique<raw_stream>();
  auto data = gpumem::make_shared_array<int>(kCount, producer);
  const int* const address = data.get();
  DLManagedTensorVersioned* managed =
      gpumem::to_dlpack(std::move(data), {kCount}, producer, consumer->get());
  REQUIRE(info_of(address).block == address);

  gate consuming(consumer->get());
  consumer.reset();
  managed->deleter(managed);
  CHECK(gpumem::buffer<int>(kCount, producer).data() != address);
  CHECK(consuming.holding());
  consuming.open();
  gpumem::trim();
  CHECK(gpumem::stats().reserved_bytes == 0);
}

TEST_CASE("An export is refused while either stream captures, and the capture survives") {
  char backend[16] = "";
  gpumem::check(gpumem_get_setting(backend, sizeof backend, "backend"));
  if (std::string(backend) == "host") SKIP("the host back end has no graphs");
  const gpumem::stream producer;
  const gpumem::stream consumer;
  const gpumem::stream_view captured = GENERATE(false, true) ? producer : consumer;
  const auto data = gpumem::make_shared_array<int>(1, producer);
  REQUIRE(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal) == cudaSuccess);
  CHECK_THROWS_WITH(lent(data, {1}, producer, consumer),
                    Catch::Matchers::ContainsSubstring("cannot be captured"));
  cudaGraph_t graph = nullptr;
  REQUIRE(cudaStreamEndCapture(captured, &graph) == cudaSuccess);
  cudaGraphDestroy(graph);
  CHECK(info_of(data.get()).block == data.get());
}

TEST_CASE("The loan of a shareable block ends without a wait, and outlasts the consumer's work") {
  gpumem::trim();
  const gpumem::stream producer;
  check_that_consumer_holds(make_shareable(kExported), producer);
}

TEST_CASE("Blocks that are lent one after another are reused without a device-wide wait") {
  gpumem::trim();
  const gpumem::stream producer;
  const gpumem::stream consumer;
  const auto waits = gpumem::stats().device_waits;
  for (int round = 0; round < 100; ++round) {
    lent(gpumem::make_shared_array<int>(kCount, producer), {kCount}, producer, consumer);
    // As a framework would, behind gpumem's back.
    gpumem::event drained;
    drained.record(consumer);
    drained.synchronize();
  }
  CHECK(gpumem::stats().reserved_bytes <= 4 * kCount * sizeof(int));
  CHECK(gpumem::stats().device_waits == waits);
}

TEST_CASE("A loan in debug mode makes no wait and no finding", "[.debug]") {
  const gpumem::stream stream;
  auto data = gpumem::make_shared_array<int>(6, stream);
  lent(data, {6}, stream, gpumem::stream());
  CHECK(gpumem::stats().device_waits == 0);
  data.reset();
  CHECK(gpumem_debug_check() == GPUMEM_OK);
}

TEST_CASE("An imported tensor goes back once, after the work on its stream") {
  foreign_tensor foreign;
  const gpumem::stream stream;
  auto tensor = std::make_unique<gpumem::dlpack_tensor>(&foreign.managed, stream);
  tensor = std::make_unique<gpumem::dlpack_tensor>(std::move(*tensor));
  CHECK(foreign.returns == 0);
  const gate working(stream, gate::briefly);
  tensor.reset();
  CHECK_FALSE(working.holding());
  CHECK(foreign.returns == 1);
}

TEST_CASE("An imported tensor gives elements only of its own type, layout and constness") {
  foreign_tensor foreign;
  DLTensor& form = foreign.managed.dl_tensor;
  if (GENERATE(false, true)) form.strides = nullptr;  // Allowed before DLPack 1.2.
  const gpumem::dlpack_tensor tensor(&foreign.managed);
  CHECK(ints(tensor.as<int>().begin(), tensor.as<int>().end()) == counting(6));
  CHECK_REFUSED(tensor.as<float>(), "element type");
  CHECK_REFUSED(tensor.as<std::int64_t>(), "element type");

  foreign.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  CHECK_REFUSED(tensor.as<int>(), "read-only");
  form.strides = foreign.strides;
  foreign.strides[0] = 4;
  CHECK_REFUSED(tensor.as<const int>(), "row-major");
  foreign.shape[0] = 1;
  CHECK(tensor.as<const int>().size() == 3);
  form.byte_offset = 1;
  CHECK_REFUSED(tensor.as<const int>(), "aligned");
}

TEST_CASE("A tensor of another major version is refused and given back") {
  foreign_tensor foreign;
  foreign.managed.version.major = 2;
  CHECK_REFUSED(gpumem::dlpack_tensor(&foreign.managed), "DLPack 1.x");
  CHECK(foreign.returns == 1);
  CHECK_REFUSED(gpumem::dlpack_tensor(nullptr), "DLPack 1.x");
}
