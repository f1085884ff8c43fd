#include "os/console.hpp"

namespace gpumem::internal {

std::vector<std::string> start_console(int argc, char** argv) { return {argv, argv + argc}; }

}  // namespace gpumem::internal
