#include <cstring>

#include "support/helpers.hpp"

using namespace test;

namespace {

struct Shape {
  size_t width;
  size_t height;
  size_t depth;
};

struct Layout {
  size_t pitch;
  size_t slice_pitch;
};

gpumem_pitched_copy_t box(void* dst, Layout to, const void* src, Layout from, Shape shape) {
  return {sizeof(gpumem_pitched_copy_t),
          dst,
          to.pitch,
          to.slice_pitch,
          src,
          from.pitch,
          from.slice_pitch,
          shape.width,
          shape.height,
          shape.depth};
}

// What a copy of `shape` leaves in zeroed memory.
Bytes relaid(const Bytes& source, Layout from, Layout to, Shape shape) {
  Bytes result(to.slice_pitch * shape.depth);
  for (size_t row = 0; row < shape.height * shape.depth; ++row) {
    const size_t z = row / shape.height;
    const size_t y = row % shape.height;
    std::memcpy(&result[z * to.slice_pitch + y * to.pitch],
                &source[z * from.slice_pitch + y * from.pitch], shape.width);
  }
  return result;
}

}  // namespace

CONTRACT_TEST("a box moves its rows and nothing between them", "[pitched]") {
  const Shape shape = GENERATE(Shape{1, 1, 1}, Shape{13, 7, 1}, Shape{13, 7, 5}, Shape{100, 1, 9},
                               Shape{15360, 500, 1}, Shape{3, 200'000, 1}, Shape{333, 41, 300},
                               Shape{1000, 900, 3}, Shape{4 * MiB + 1, 2, 1});
  const auto [row_gap, slice_gap] =
      GENERATE(std::pair<size_t, size_t>{0, 0}, std::pair<size_t, size_t>{0, 64},
               std::pair<size_t, size_t>{5, 0}, std::pair<size_t, size_t>{24, 11});
  CAPTURE(shape.width, shape.height, shape.depth, row_gap, slice_gap);
  const auto padded = [&](size_t row, size_t slice) {
    return Layout{shape.width + row, (shape.width + row) * shape.height + slice};
  };
  const Layout near = padded(row_gap, slice_gap);
  const Layout far = padded(2 * row_gap, slice_gap ? shape.width + 2 * row_gap : 0);
  const Layout farther = padded(3 * row_gap, 3 * slice_gap);
  const Bytes sent = noise(near.slice_pitch * shape.depth);
  const Bytes on_first = relaid(sent, near, far, shape);
  const Bytes on_second = relaid(sent, near, farther, shape);
  const Block first(on_first.size(), stream);
  const Block second(on_second.size(), stream);
  ok(gpumem_memset_async(first, 0, on_first.size(), stream));
  ok(gpumem_memset_async(second, 0, on_second.size(), stream));

  Bytes received(sent.size());
  const auto up = box(first, far, sent.data(), near, shape);
  const auto across = box(second, farther, first, far, shape);
  const auto down = box(received.data(), near, second, farther, shape);
  ok(gpumem_copy_pitched_async(&up, GPUMEM_H2D, stream));
  ok(gpumem_copy_pitched(&across, GPUMEM_D2D, stream));
  CHECK((read(first, on_first.size()) == on_first));
  CHECK((read(second, on_second.size()) == on_second));
  ok(gpumem_copy_pitched_async(&down, GPUMEM_D2H, stream));
  CHECK((received == relaid(sent, near, near, shape)));
}

CONTRACT_TEST("a long copy arrives whole while others hold all the staging memory", "[pitched]") {
  const Shape shape = GENERATE(Shape{13 * MiB + 1, 1, 1}, Shape{15361, 900, 1}, Shape{999, 901, 15},
                               Shape{5000, 1000, 3}, Shape{3 * MiB, 3, 1});
  CAPTURE(shape.width, shape.height, shape.depth);
  const Layout near{shape.width + 5, (shape.width + 5) * shape.height + 11};
  const Layout far{shape.width + 24, (shape.width + 24) * (shape.height + 1)};
  const Bytes sent = noise(near.slice_pitch * shape.depth);
  const Bytes expected = relaid(sent, near, far, shape);
  const Block block(expected.size(), stream);
  ok(gpumem_memset_async(block, 0, expected.size(), stream));

  StagingHog hog;
  Bytes received(sent.size());
  const auto up = box(block, far, sent.data(), near, shape);
  const auto down = box(received.data(), near, block, far, shape);
  ok(gpumem_copy_pitched_async(&up, GPUMEM_H2D, stream));
  ok(gpumem_copy_pitched_async(&down, GPUMEM_D2H, stream));
  CHECK((received == relaid(sent, near, near, shape)));
  hog.let_go();
  CHECK((read(block, expected.size()) == expected));
}

CONTRACT_TEST("a pitched block takes a tight image by default pitches", "[pitched]") {
  void* image = nullptr;
  size_t pitch = 0;
  const Block spoiler(256, stream);
  ok(gpumem_malloc_pitched(&image, &pitch, 600, 10, 2, stream));
  CHECK(pitch == 1024);
  CHECK(reinterpret_cast<uintptr_t>(image) % 512 == 0);
  CHECK(info(image).block_bytes == 20 * pitch);
  const Bytes sent = noise(12'000);
  const auto up = box(image, {pitch, 0}, sent.data(), {0, 0}, {600, 10, 2});
  ok(gpumem_copy_pitched(&up, GPUMEM_H2D, stream));
  CHECK(read(at(image, 19 * pitch), 600) == Bytes(sent.end() - 600, sent.end()));

  // Its left half onto its right half: the boxes interleave.
  auto halves = box(at(image, 300), {pitch, 0}, image, {pitch, 0}, {300, 20, 0});
  ok(gpumem_copy_pitched(&halves, GPUMEM_D2D, stream));
  CHECK(read(at(image, 19 * pitch + 300), 300) == Bytes(sent.end() - 600, sent.end() - 300));
  halves.width_bytes = 301;
  CHECK_INVALID(gpumem_copy_pitched(&halves, GPUMEM_D2D, stream), "overlap");
  ok(gpumem_free(image, stream));
}

CONTRACT_TEST("rows may be further apart than the driver's largest pitch", "[pitched]") {
  constexpr size_t kPitch = 2 * GiB + 512;
  const Block block(kPitch + 100, stream);
  const Bytes sent = noise(200);
  const auto up = box(block, {kPitch, 0}, sent.data(), {0, 0}, {100, 2, 1});
  ok(gpumem_copy_pitched(&up, GPUMEM_H2D, stream));
  CHECK(read(block + kPitch, 100) == Bytes(sent.begin() + 100, sent.end()));
}

CONTRACT_TEST("a bad pitch or extent is an error and writes nothing", "[pitched]") {
  const Block block(1000, stream);
  const Bytes host(2000, 1);
  ok(gpumem_memset_async(block, 0, 1000, stream));
  const auto upload = [&](Layout to, Shape shape) {
    const auto up = box(block, to, host.data(), {0, 0}, shape);
    return gpumem_copy_pitched(&up, GPUMEM_H2D, stream);
  };
  CHECK_INVALID(upload({9, 0}, {10, 2, 1}), "dst_pitch of 9");
  CHECK_INVALID(upload({10, 19}, {10, 2, 2}), "dst_slice_pitch of 19");
  CHECK_INVALID(upload({100, 0}, {10, 11, 1}), "overrun");
  CHECK_INVALID(upload({SIZE_MAX / 2, 0}, {10, 4, 1}), "overflows");
  CHECK_INVALID(upload({0, 0}, {size_t{1} << 32, size_t{1} << 16, size_t{1} << 17}), "overflows");
  CHECK_INVALID(gpumem_copy_pitched(nullptr, GPUMEM_H2D, stream), "copy is NULL");
  CHECK(upload({0, 0}, {10, 0, 1}) == GPUMEM_OK);
  platform().wait(stream);
  CHECK(holds(block, 0, 1000));

  void* ptr = nullptr;
  size_t pitch = 1;
  ok(gpumem_malloc_pitched(&ptr, &pitch, 600, 10, 0, stream));
  CHECK(info(ptr).block_bytes == 10 * pitch);
  ok(gpumem_free(ptr, stream));
  CHECK_INVALID(gpumem_malloc_pitched(&ptr, &pitch, SIZE_MAX, 1, 1, stream), "overflows");
  CHECK_INVALID(gpumem_malloc_pitched(&ptr, &pitch, 1, size_t{1} << 60, 1, stream), "overflows");
  CHECK(pitch == 0);
}
