// Invariants. A broken one is a bug in gpumem, never in its caller.
#pragma once

namespace gpumem::internal {

#ifdef GPUMEM_ASSERTIONS
constexpr bool kHasAssertions = true;
#else
constexpr bool kHasAssertions = false;
#endif

// Prints the invariant and aborts, since going on could hand out the same bytes twice.
[[noreturn, gnu::cold]] void on_broken_invariant(const char* text, const char* file,
                                                 int line) noexcept;

}  // namespace gpumem::internal

// Checked in every build. It is for validate() functions, which only tests reach.
#define GPUMEM_VERIFY(condition) \
  ((condition) ? void() : ::gpumem::internal::on_broken_invariant(#condition, __FILE__, __LINE__))

// Compiled in every build, so that it cannot rot, but checked only in a build with the tests.
#define GPUMEM_ASSERT(condition) \
  (::gpumem::internal::kHasAssertions ? GPUMEM_VERIFY(condition) : void())
