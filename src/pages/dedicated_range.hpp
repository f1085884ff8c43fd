// The addresses of one growable, shareable or imported block, of which a first part has pages.
// Those pages never serve another block. The caller holds its pool's growth mutex.
#pragma once

#include "pages/page_source.hpp"

namespace gpumem::internal {

class DedicatedRange {
 public:
  enum class Role : uint8_t { growable, shareable, imported };

  // Null if there are no addresses to be had.
  static std::unique_ptr<DedicatedRange> reserve(PageSource& source, Role role, size_t max_bytes);
  DedicatedRange(PageSource& source, Role role, size_t max_bytes)
      : source_(source), role_(role), max_bytes_(max_bytes) {}
  DedicatedRange(const DedicatedRange&) = delete;
  DedicatedRange& operator=(const DedicatedRange&) = delete;
  ~DedicatedRange();

  Role role() const { return role_; }
  Span span() const { return span_; }
  size_t max_bytes() const { return max_bytes_; }
  size_t pages() const { return page_ends_.size(); }
  size_t mapped_bytes() const { return page_ends_.empty() ? 0 : page_ends_.back(); }

  // False, with nothing more mapped, if there is no room.
  bool map_up_to(size_t bytes);
  void map_import(int fd);
  // Unmaps the pages that lie wholly beyond `bytes`.
  void unmap_beyond(size_t bytes) noexcept;

 private:
  void clear();

  PageSource& source_;
  const Role role_;
  const size_t max_bytes_;
  Span span_{};
  std::vector<size_t> page_ends_;  // as offsets
};

}  // namespace gpumem::internal
