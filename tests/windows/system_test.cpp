// What is different on Windows: handles, UTF-8 paths, and no sharing by descriptor.
#include <filesystem>
#include <gpumem/gpumem.hpp>

#include "support/helpers.hpp"
// Its macros must come after the others' code.
#include <windows.h>

using namespace test;

namespace {

struct Folder : SlateWithStream {
  Folder() { std::filesystem::create_directory(path); }
  ~Folder() { std::filesystem::remove_all(path); }
  std::string file(const char* name) const {
    return (path / std::filesystem::u8path(name)).u8string();
  }

  const std::filesystem::path path = std::filesystem::temp_directory_path() /
                                     (L"größe-試-" + std::to_wstring(GetCurrentProcessId()));
};

using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;

Handle opened(const std::string& name, DWORD access, DWORD flags = 0) {
  return {CreateFileW(std::filesystem::u8path(name).c_str(), access,
                      FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr, OPEN_ALWAYS, flags, nullptr),
          CloseHandle};
}

}  // namespace

TEST_CASE_METHOD(Folder, "a handle is written and read at any offset and keeps its position",
                 "[windows]") {
  const DWORD flags = GENERATE(0U, FILE_FLAG_OVERLAPPED);
  const Bytes sent = noise(9 * MiB + 3);
  const Block block(sent.size(), stream);
  const Handle both = opened(file("data"), GENERIC_READ | GENERIC_WRITE, flags);
  ok(gpumem_h2d(block, sent.data(), sent.size(), stream));
  ok(gpumem_write_file(both.get(), 777, block, sent.size(), stream));
  ok(gpumem_memset_async(block, 0, sent.size(), stream));
  ok(gpumem_read_file(block, both.get(), 777, sent.size(), stream));
  CHECK((read(block, sent.size()) == sent));
  CHECK(SetFilePointer(both.get(), 0, nullptr, FILE_CURRENT) == 0);

  CHECK_INVALID(gpumem_read_file(block, both.get(), 778, sent.size(), stream), "overrun a file");
  CHECK_INVALID(gpumem_write_file(opened(file("data"), GENERIC_READ).get(), 0, block, 1, stream),
                "not open for writing");
  CHECK_INVALID(gpumem_read_file(block, opened(file("data"), GENERIC_WRITE).get(), 0, 1, stream),
                "not open for reading");
  CHECK_INVALID(gpumem_read_file(block, INVALID_HANDLE_VALUE, 0, 1, stream), "is not open");
}

TEST_CASE_METHOD(Folder, "paths are UTF-8", "[windows]") {
  ok(gpumem_set_setting("trace", file("läuft.trace").c_str()));
  gpumem::write_file(file("数"), gpumem::buffer<int>{1, 10, 26});
  ok(gpumem_set_setting("trace", nullptr));
  CHECK(gpumem::read_file<int>(file("数")).to_vector() == std::vector{1, 10, 26});
  CHECK(std::filesystem::file_size(path / L"数") == 3 * sizeof(int));
  CHECK(std::filesystem::file_size(path / L"läuft.trace") > 100);
}

CONTRACT_TEST("sharing by descriptor is a missing feature", "[windows]") {
  void* ptr = nullptr;
  CHECK_FALSE(properties().features & GPUMEM_FEATURE_SHAREABLE);
  CHECK_REFUSED(try_allocate(MiB, stream, GPUMEM_REQUEST_SHAREABLE), GPUMEM_ERROR_UNSUPPORTED,
                "shareable");
  CHECK_REFUSED(gpumem_import(&ptr, 3, MiB, 0), GPUMEM_ERROR_UNSUPPORTED, "shareable");
}

CONTRACT_TEST("read-only memory is not pinned", "[windows]") {
  void* const pages = VirtualAlloc(nullptr, MiB, MEM_RESERVE | MEM_COMMIT, PAGE_READONLY);
  CHECK_INVALID(gpumem_pin(pages, MiB), "read-only");
  VirtualFree(pages, 0, MEM_RELEASE);
}
