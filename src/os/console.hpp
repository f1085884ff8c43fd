// What a command-line program needs in order to deal in UTF-8 alone.
#pragma once

#include <string>
#include <vector>

namespace gpumem::internal {

// Makes the console take UTF-8, and returns the program's arguments in it.
std::vector<std::string> start_console(int argc, char** argv);

}  // namespace gpumem::internal
