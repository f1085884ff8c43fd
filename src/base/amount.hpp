// Amounts of memory as people type them: "4GiB", "4 gb", "1.5g", "50%", "none".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpumem::internal {

// Bytes, or a share of some whole. One word, so that it can be read atomically.
class Amount {
 public:
  constexpr explicit Amount(uint64_t word) : word_(word) {}
  static constexpr Amount none() { return Amount(kShare - 1); }
  // For a setting whose user works the amount out. parse() never gives it.
  static constexpr Amount automatic() { return Amount(kShare - 2); }
  static constexpr Amount percent(double value) {
    return Amount(kShare | static_cast<uint64_t>(value / 100 * kWhole));
  }
  // Every unit is a power of 1024, however it is spelt.
  static std::optional<Amount> parse(std::string_view text);

  constexpr bool is_share() const { return word_ & kShare; }
  constexpr bool is_none() const { return word_ == none().word_; }
  constexpr bool is_automatic() const { return word_ == automatic().word_; }
  constexpr uint64_t word() const { return word_; }
  size_t of(size_t whole) const {
    if (is_share()) return static_cast<size_t>(__uint128_t{whole} * (word_ - kShare) / kWhole);
    return is_none() ? SIZE_MAX : word_;
  }
  std::string text() const;

 private:
  static constexpr uint64_t kShare = uint64_t{1} << 63;
  static constexpr uint64_t kWhole = uint64_t{1} << 40;
  uint64_t word_;
};

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

}  // namespace gpumem::internal
