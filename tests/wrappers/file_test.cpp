// Files by their paths.
#include <unistd.h>

#include <filesystem>

#include "support.hpp"

namespace {

struct temporary_path {
  ~temporary_path() { (void)std::remove(path.c_str()); }
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("gpumem file " + std::to_string(getpid()));
};

}  // namespace

TEST_CASE_METHOD(temporary_path, "a buffer goes to a file and back") {
  const gpumem::stream stream;
  gpumem::buffer<int> values(counting(1000), stream);
  gpumem::write_file(path, values);
  CHECK(gpumem::read_file<int>(path.string(), stream).to_vector() == counting(1000));

  gpumem::write_file(path.c_str(), values.slice(10, 5));
  CHECK(std::filesystem::file_size(path) == 20);
  gpumem::read_file(values.data(), path, 8, 3, stream);
  CHECK(values.slice(0, 4).to_vector() == ints{12, 13, 14, 3});
  {
    const gate closed(stream, gate::briefly);
    launch_write(values.data(), 4, stream);
    gpumem::read_file(values.slice(1, 2), path, 0);
    CHECK(values.slice(0, 4).to_vector() == ints{-1, 10, 11, -1});
  }

  gpumem::write_file(path, gpumem::buffer<int>());
  CHECK(gpumem::read_file<int>(path).empty());
}

TEST_CASE_METHOD(temporary_path, "a refusal names the file, and costs it nothing") {
  const gpumem::buffer<int> values(counting(5));
  gpumem::write_file(path, values);
  CHECK_REFUSED(gpumem::read_file<double>(path), "no whole number");
  CHECK_REFUSED(gpumem::read_file<int>(path.parent_path()), "is a directory");
  CHECK_REFUSED(gpumem::read_file(gpumem::buffer<int>(6).data(), path, 0, 6), path.string());
  CHECK_REFUSED(gpumem::write_file(path, values.data(), 6), "overrun");
  CHECK_THROWS_AS(gpumem::read_file<int>(path / "none"), gpumem::error);
  CHECK(gpumem::read_file<int>(path).to_vector() == counting(5));
}
