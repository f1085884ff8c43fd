#include "model/failures.hpp"

namespace test {
namespace {

thread_local Failing* armed = nullptr;

}  // namespace

bool should_fail(Failure failure) {
  if (!armed || armed->failure_ != failure) return false;
  const size_t index = armed->seen_++;
  return index == armed->nth_ || (armed->for_good_ && index > armed->nth_);
}

Failing::Failing(Failure failure, size_t nth, bool for_good)
    : failure_(failure), nth_(nth), for_good_(for_good), outer_(armed) {
  armed = this;
}

Failing::~Failing() { armed = outer_; }

}  // namespace test
