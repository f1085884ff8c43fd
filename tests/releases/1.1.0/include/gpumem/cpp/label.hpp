/** @file
 *  A label on the allocations of a scope. */
#ifndef GPUMEM_CPP_LABEL_HPP
#define GPUMEM_CPP_LABEL_HPP

#include "library.hpp"

namespace gpumem {

/** Labels the blocks that this thread allocates while it lives, as gpumem_push_label() does:
 *
 *      const gpumem::scoped_label label("mesh"); */
class scoped_label {
 public:
  /** Copies `text`. */
  GPUMEM_NODISCARD explicit scoped_label(const char* text) : api_(api()) {
    detail::require_ok(api_.gpumem_push_label(text));
  }
  scoped_label(const scoped_label&) = delete;
  scoped_label& operator=(const scoped_label&) = delete;
  ~scoped_label() { api_.gpumem_pop_label(); }

 private:
  const gpumem_api_t& api_;
};

}  // namespace gpumem

#endif
