#include "os/console.hpp"

#include "os/windows/text.hpp"
// It needs windows.h first.
#include <shellapi.h>

namespace gpumem::internal {

std::vector<std::string> start_console(int /*argc*/, char** /*argv*/) {
  SetConsoleOutputCP(CP_UTF8);
  int count = 0;
  wchar_t** const wide = CommandLineToArgvW(GetCommandLineW(), &count);
  std::vector<std::string> arguments(static_cast<size_t>(count));
  for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = narrowed(wide[i]);
  LocalFree(wide);
  return arguments;
}

}  // namespace gpumem::internal
