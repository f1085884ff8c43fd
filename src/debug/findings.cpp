#include "debug/findings.hpp"

#include <utility>

namespace gpumem::internal {

void Findings::add(std::string fault, const Origin& origin) {
  const std::lock_guard lock(mutex_);
  unprinted_.push_back({std::move(fault), origin});
  if (!first_) first_ = unprinted_.back();
  ++count_;
}

void Findings::print_new() noexcept {
  std::unique_lock lock(mutex_);
  const std::vector<Finding> taken = std::exchange(unprinted_, {});
  lock.unlock();
  try {
    for (const Finding& finding : taken) std::fprintf(stderr, "gpumem: %s", finding.text().c_str());
  } catch (const std::bad_alloc&) {
    std::fputs("gpumem: the host has no memory left to describe a stray write\n", stderr);
  }
}

void Findings::report() {
  std::unique_lock lock(mutex_);
  const std::optional<Finding> first = std::exchange(first_, std::nullopt);
  const size_t count = std::exchange(count_, 0);
  lock.unlock();
  if (!first) return;
  std::string text = first->text();
  text.pop_back();
  if (count == 1) fail(GPUMEM_ERROR_CORRUPTION, "%s", text.c_str());
  fail(GPUMEM_ERROR_CORRUPTION, "the first of %zu findings: %s", count, text.c_str());
}

}  // namespace gpumem::internal
