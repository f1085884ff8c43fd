// A region's bytes: its pages on the device, their copies on the host, and the moves between them.
#pragma once

#include "residency/region_queues.hpp"

namespace gpumem::internal {

// The caller serialises all calls, and sees to it that no work uses a page that leaves. A page that
// is off the device has a copy unless it was discarded. One that is on it has a copy only as long
// as nobody may have written to it.
class RegionContents {
 public:
  struct Figures {
    Published<size_t> pinned_bytes;
    Published<size_t> pageable_bytes;
    Published<uint64_t> bytes_to_host;
    Published<uint64_t> bytes_back;
  };

  RegionContents(RegionCommons& commons, RegionOwner& owner)
      : commons_(commons), heap_(commons.pool, commons.pages, owner) {}

  // These three are thread-safe.
  RegionHeap& heap() { return heap_; }
  const Figures& figures() const { return figures_; }
  bool has_copies() const { return figures_.pinned_bytes + figures_.pageable_bytes > 0; }

  // Gives up those of `pages` that hold no block, and returns the others.
  std::vector<RegionHeap::Page> remove_free(std::vector<RegionHeap::Page> pages);
  // The same for the pages that are away, in a region that has no work but their return.
  void remove_free_unmapped();
  // Takes the last of `pages` off the device, until they make `bytes`. False, with all of them
  // still there, if the host has no room.
  bool save_and_unmap(std::vector<RegionHeap::Page> pages, size_t bytes, LabelId label);
  void discard(const std::vector<RegionHeap::Page>& pages) noexcept;
  // Queues the bytes of a page that has just been mapped. If that fails, the page is unmapped
  // again.
  void restore(Span page, const std::function<void()>& after_queueing);
  // For a region whose pages are all on the device, or are all to go.
  void drop_copies() noexcept;
  void reset_figures() noexcept;

 private:
  void drop_copy(Address page) noexcept;
  Published<size_t>& figure_for(const HostCopy& copy) {
    return copy.is_pinned() ? figures_.pinned_bytes : figures_.pageable_bytes;
  }

  RegionCommons& commons_;
  RegionHeap heap_;
  std::map<Address, std::unique_ptr<HostCopy>> copies_;  // by the start of the page
  Figures figures_;
};

}  // namespace gpumem::internal
