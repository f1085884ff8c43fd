// Copies between owners and slices, and what a wrong size says.
#include <catch2/generators/catch_generators.hpp>

#include "support.hpp"

namespace {

template <gpumem::memory_kind To, gpumem::memory_kind From>
void check_copy_between() {
  const gpumem::stream stream;
  const gpumem::buffer<int, From> src(counting(8), stream);
  gpumem::buffer<int, To> dst(8, stream);
  dst.copy_from(src);
  CHECK(dst.to_vector() == counting(8));
  dst.slice(0, 3).copy_from_async(src.slice(5, 3));
  CHECK(dst.to_vector() == ints{5, 6, 7, 3, 4, 5, 6, 7});
  dst.slice(8, 0).copy_from(gpumem::buffer<int, From>());
  CHECK_REFUSED(dst.copy_from(src.slice(0, 7)), "copy_from: the source has 7 elements");
}

template <gpumem::memory_kind To>
void check_copies_into() {
  check_copy_between<To, gpumem::memory_kind::device>();
  check_copy_between<To, gpumem::memory_kind::pinned>();
  check_copy_between<To, gpumem::memory_kind::managed>();
}

}  // namespace

TEST_CASE("owners and slices of every kind copy from each other") {
  check_copies_into<gpumem::memory_kind::device>();
  check_copies_into<gpumem::memory_kind::pinned>();
  check_copies_into<gpumem::memory_kind::managed>();
}

TEST_CASE("without a stream, a copy runs after the work of both owners") {
  const gpumem::stream first;
  const gpumem::stream second;
  gpumem::buffer<int> src(counting(64), first);
  gpumem::buffer<int> dst(64, second);
  const bool is_source_busy = GENERATE(true, false);
  const gpumem::stream& busy = is_source_busy ? first : second;
  const gate closed(busy, gate::briefly);
  launch_write(is_source_busy ? src.data() : dst.data(), 64, busy);
  dst.copy_from_async(src);
  gpumem::device_synchronize();
  CHECK(dst.to_vector() == (is_source_busy ? ints(64, -1) : counting(64)));
}

TEST_CASE("a copy between owners of one stream is queued") {
  const gpumem::stream stream;
  const gpumem::buffer<int> src(counting(64), stream);
  gpumem::vector<int> dst(stream);
  dst.resize(64);
  gate closed(stream);
  dst.copy_from_async(src);
  CHECK(closed.holding());
  closed.open();
  CHECK(dst.to_vector() == counting(64));
  CHECK_REFUSED(dst.slice(0, 4).copy_from(dst.slice(2, 4)), "overlap");
}

TEST_CASE("a wrong size names the call and the label") {
  gpumem::buffer<int> plain(4);
  const gpumem::scoped_label label("mesh");
  gpumem::buffer<int> mesh(4);
  ints three(3);
  CHECK_REFUSED(plain.upload(three), "gpumem: upload: the source has 3 elements");
  CHECK_REFUSED(mesh.download_async(three), R"(download_async of "mesh": the source has 4)");
  CHECK_REFUSED(mesh.slice(2, 3), R"(slice of "mesh": 3 elements at offset 2 overrun)");
  CHECK_REFUSED(gpumem::byte_buffer(5).as<int>(), R"(as of "mesh": 5 bytes)");
  CHECK_REFUSED(gpumem::array_group<int>(2, 3).upload({three.data()}), R"(upload of "mesh")");
  CHECK_REFUSED(gpumem::upload(mesh.data() + 2, three.data(), 3), R"(16 bytes, labelled "mesh")");
  CHECK(info_of(plain.data()).label == nullptr);
}
