// Checks that a context's books agree with each other, and aborts if they do not.
#pragma once

#include "heap/context_memory.hpp"

namespace gpumem::internal {

// It visits every block, so it is for tests. Other threads may go on meanwhile.
void validate(ContextMemory& memory);

}  // namespace gpumem::internal
