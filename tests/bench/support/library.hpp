// The copies of gpumem in this process: the one under test, and perhaps an earlier release.
#pragma once

#include <gpumem/api.h>

#include <string>
#include <vector>

namespace bench {

// Where the two are compared, both are called through their tables, so a call costs each the same.
struct Library {
  std::string name;
  std::string path;  // Empty for the one under test, which the program is linked with.
  const gpumem_api_t* api;

  // Throws this library's last error, unless `status` is success.
  void check(gpumem_status_t status) const {
    if (status != GPUMEM_OK) fail(status);
  }
  [[noreturn]] void fail(gpumem_status_t status) const;

  gpumem_stats_t device_stats() const;
};

// The one under test comes first.
const std::vector<Library>& libraries();
inline const Library& tested_library() { return libraries().front(); }

// Adds the libgpumem.so at `path`. Call it before anything holds on to a Library.
void load_earlier_library(const std::string& path);

// Prepares device 0 in each library, and checks that they keep their blocks apart.
void init_libraries();

}  // namespace bench
