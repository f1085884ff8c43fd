#include "residency/region_contents.hpp"

#include "driver/profiler.hpp"

namespace gpumem::internal {

using Page = RegionHeap::Page;

std::vector<Page> RegionContents::remove_free(std::vector<Page> pages) {
  const auto try_to_remove = [&](const Page& page) {
    const bool is_removed = page.used.is_empty() && heap_.remove(page.span);
    if (is_removed) drop_copy(page.span.begin);
    return is_removed;
  };
  pages.erase(std::remove_if(pages.begin(), pages.end(), try_to_remove), pages.end());
  return pages;
}

void RegionContents::remove_free_unmapped() {
  heap_.release_freed_blocks();
  std::vector<Page> pages = heap_.pages();
  pages.erase(std::remove_if(pages.begin(), pages.end(), std::mem_fn(&Page::is_mapped)),
              pages.end());
  remove_free(std::move(pages));
}

bool RegionContents::save_and_unmap(std::vector<Page> pages, size_t bytes, LabelId label) {
  const ProfilerRange range("evict a region");
  // All the host memory comes first, so that a lack of it changes nothing.
  std::vector<Span> leaving;
  std::map<Address, std::unique_ptr<HostCopy>> fresh;
  for (; bytes > 0 && !pages.empty(); pages.pop_back()) {
    const Page& page = pages.back();
    if (!page.is_mapped) continue;
    GPUMEM_ASSERT(!page.used.is_empty());
    leaving.push_back(page.span);
    bytes = excess(bytes, page.span.bytes());
    if (copies_.count(page.span.begin)) continue;
    if (!(fresh[page.span.begin] = HostCopy::create(commons_.link, page.used, label))) return false;
  }

  // Each page is unmapped while the next is on its way. With more of them queued, other streams'
  // downloads would have to wait for longer, because the copy engine does not take turns.
  const StreamRef& out = commons_.link.out();
  Cleanup outlast_the_copy([&] { out.context().drain(out.handle); });
  const auto start_saving = [&](size_t index) {
    const auto copy = index < leaving.size() ? fresh.find(leaving[index].begin) : fresh.end();
    return copy == fresh.end() ? Fence{} : copy->second->save();
  };
  Fence next = start_saving(0);
  for (size_t index = 0; index < leaving.size(); ++index) {
    const Fence saved = std::exchange(next, start_saving(index + 1));
    for (Backoff backoff; !saved.poll();) backoff.wait();
    if (auto copy = fresh.extract(leaving[index].begin)) {
      figure_for(*copy.mapped()) += copy.mapped()->bytes();
      figures_.bytes_to_host += copy.mapped()->bytes();
      copies_.insert(std::move(copy));
    }
    heap_.unmap(leaving[index]);
  }
  outlast_the_copy.dismiss();
  return true;
}

void RegionContents::discard(const std::vector<Page>& pages) noexcept {
  for (const Page& page : pages) {
    if (page.is_mapped) heap_.unmap(page.span);
  }
}

void RegionContents::restore(Span page, const std::function<void()>& after_queueing) {
  const auto copy = copies_.find(page.begin);
  if (copy == copies_.end()) return;
  const StreamRef& back = commons_.link.back();
  Cleanup undo([&] {
    back.context().drain(back.handle);
    heap_.unmap(page);
  });
  copy->second->restore();
  after_queueing();
  undo.dismiss();
  figures_.bytes_back += copy->second->bytes();
}

void RegionContents::drop_copy(Address page) noexcept {
  if (const auto copy = copies_.extract(page)) figure_for(*copy.mapped()) -= copy.mapped()->bytes();
}

void RegionContents::drop_copies() noexcept {
  while (!copies_.empty()) drop_copy(copies_.begin()->first);
}

void RegionContents::reset_figures() noexcept {
  figures_.bytes_to_host.set(0);
  figures_.bytes_back.set(0);
}

}  // namespace gpumem::internal
