// Tests in processes of their own, on Windows. CTest's time limit is their watchdog.
#include <catch2/interfaces/catch_interfaces_capture.hpp>
#include <cstdlib>

#include "support/helpers.hpp"
// Its macros must come after the others' code.
#include <process.h>

bool test::ran_in_own_process(const std::vector<std::string>& environment) {
  if (std::getenv("GPUMEM_TEST_IS_CHILD")) return false;
  std::vector<const char*> entries{"GPUMEM_TEST_IS_CHILD=1"};
  const auto is_given = [&](std::string_view entry) {
    const std::string_view name = entry.substr(0, entry.find('=') + 1);
    return std::any_of(environment.begin(), environment.end(),
                       [&](const std::string& given) { return given.rfind(name, 0) == 0; });
  };
  for (const std::string& entry : environment) entries.push_back(entry.c_str());
  for (char** entry = _environ; *entry; ++entry) {
    if (!is_given(*entry)) entries.push_back(*entry);
  }
  entries.push_back(nullptr);
  const std::string name = '"' + Catch::getResultCapture().getCurrentTestName() + '"';
  const char* const arguments[] = {"tests", name.c_str(), "--reporter=compact", nullptr};
  CHECK(_spawnve(_P_WAIT, _pgmptr, arguments, entries.data()) == 0);
  return true;
}
