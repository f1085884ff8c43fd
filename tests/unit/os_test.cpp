// Control groups, as files in a folder of the test's own.
#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>

#include "os/os.hpp"

namespace gpumem::internal {
namespace {

struct FakeRoot {
  FakeRoot() { REQUIRE(mkdtemp(root.data())); }
  FakeRoot(const FakeRoot&) = delete;
  FakeRoot& operator=(const FakeRoot&) = delete;
  ~FakeRoot() {
    std::error_code ignored;
    std::filesystem::remove_all(root, ignored);
  }

  void put(const std::string& path, const char* text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  }

  std::string root = (std::filesystem::temp_directory_path() / "gpumem-XXXXXX").string();
};

TEST_CASE_METHOD(FakeRoot, "a quota on any enclosing control group limits the CPUs", "[os]") {
  const unsigned unlimited = usable_cpus(process_cpus(), root);
  put("/proc/self/cgroup", "0::/a/b\n");
  put("/sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  CHECK(usable_cpus(process_cpus(), root) == unlimited);
  put("/sys/fs/cgroup/a/cpu.max", "150000 100000\n");
  CHECK(usable_cpus(process_cpus(), root) == 1);
  put("/proc/self/cgroup", "4:cpu,cpuacct:/docker/x\n");
  put("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  put("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  CHECK(usable_cpus(process_cpus(), root) == unlimited);
  put("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  CHECK(usable_cpus(process_cpus(), root) == 1);
}

TEST_CASE_METHOD(FakeRoot, "a limit on any enclosing control group limits the memory", "[os]") {
  const size_t machine = host_memory_bytes(root);
  put("/proc/meminfo", "MemTotal: 9000000 kB\nMemAvailable: 2097152 kB\n");
  put("/proc/self/cgroup", "0::/a/b\n");
  put("/sys/fs/cgroup/a/b/memory.max", "max\n");
  CHECK(host_memory_bytes(root) == machine);
  CHECK(host_available_bytes(root) == 2 * GiB);
  put("/sys/fs/cgroup/a/memory.max", "1073741824\n");
  put("/sys/fs/cgroup/a/memory.stat", "anon 268435456\nfile 536870912\n");
  CHECK(host_memory_bytes(root) == GiB);
  CHECK(host_available_bytes(root) == 768 * MiB);

  put("/proc/self/cgroup", "5:memory:/docker/x\n");
  put("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  CHECK(host_memory_bytes(root) == machine);
  put("/sys/fs/cgroup/memory/docker/x/memory.limit_in_bytes", "536870912\n");
  put("/sys/fs/cgroup/memory/docker/x/memory.stat", "rss 1\ntotal_rss 268435456\n");
  CHECK(host_memory_bytes(root) == 512 * MiB);
  CHECK(host_available_bytes(root) == 256 * MiB);
}

}  // namespace
}  // namespace gpumem::internal
