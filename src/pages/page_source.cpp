#include "pages/page_source.hpp"

#include <utility>

#include "base/assert.hpp"
#include "driver/profiler.hpp"
#include "os/os.hpp"
#include "trace/observer.hpp"

namespace gpumem::internal {
namespace {

// People filter their profiles by these names.
constexpr const char* kTaking = "take a segment";
constexpr const char* kReturning = "return a segment";

size_t host_bytes() {
  static const size_t bytes = host_memory_bytes();
  return bytes;
}

}  // namespace

// CUDA's own peer access, and its copies between devices without it, do not reach mapped memory.
bool wants_chunks(const Settings& settings, int devices) {
  const auto source = settings.get<SegmentSource>(Setting::segment_source);
  return source == SegmentSource::automatic ? devices > 1 : source == SegmentSource::cuda_malloc;
}

size_t limit_of(Kind kind, const Ledger& ledger, const Settings& settings, size_t device_bytes) {
  if (kind == GPUMEM_KIND_MANAGED) return SIZE_MAX;
  if (kind == GPUMEM_KIND_PINNED)
    return settings.get<Amount>(Setting::pinned_limit).of(host_bytes());
  const size_t own = ledger.own_limit;
  return own ? own : settings.get<Amount>(Setting::memory_limit).of(device_bytes);
}

PageSource::PageSource(Context& context, Kind kind, Ledger& ledger, const Settings& settings,
                       ThreadPool& threads, bool wants_chunks)
    : context_(context),
      kind_(kind),
      ledger_(ledger),
      settings_(settings),
      threads_(threads),
      is_mapped_(kind == GPUMEM_KIND_DEVICE && context.has(GPUMEM_FEATURE_GROWABLE) &&
                 !wants_chunks),
      is_pinned_in_place_(kind == GPUMEM_KIND_PINNED && context.pins_in_place()),
      whole_bytes_(kind == GPUMEM_KIND_PINNED ? host_bytes() : context.properties().total_bytes) {}

size_t PageSource::limit() const {
  return limit_of(kind_, ledger_, settings_, context_.properties().total_bytes);
}

bool PageSource::could_ever_hold(size_t bytes) const {
  const size_t spill = kind_ == GPUMEM_KIND_MANAGED ? host_bytes() : 0;
  return bytes <= std::min(whole_bytes_ + spill, limit());
}

template <class Acquire>
bool PageSource::within_limit(size_t bytes, Acquire acquire) {
  GPUMEM_ASSERT(bytes > 0 && bytes % kHugePage == 0);
  if (!ledger_.claim(bytes, limit())) return false;
  Cleanup unclaim([&] { ledger_.unclaim(bytes); });
  const ProfilerRange range(kTaking);
  if (!acquire()) return false;
  unclaim.dismiss();
  add_reserved(bytes);
  return true;
}

void PageSource::add_reserved(size_t bytes) noexcept {
  reserved_ += bytes;
  ledger_.add_reserved(bytes);
  trace_reserved();
}

void PageSource::remove_reserved(size_t bytes) noexcept {
  if (is_lost_ || bytes == 0) return;
  GPUMEM_ASSERT(bytes <= reserved_);
  reserved_ -= bytes;
  ledger_.remove_reserved(bytes);
  trace_reserved();
}

void PageSource::trace_reserved() const noexcept {
  if (!is_watched(kTraceWatcher)) return;
  observe(event_of(trace::Type::reserved, context_.device(), kind_, ledger_.reserved()));
}

Span PageSource::reserve(size_t wanted, size_t least) {
  for (size_t bytes = std::max(wanted, least);;
       bytes = std::max(round_up(bytes / 2, kHugePage), least)) {
    if (const Address range = context_.reserve(bytes)) return {range, range + bytes};
    if (bytes == least) return {};
  }
}

void PageSource::unreserve(Span range) noexcept { context_.unreserve(range.begin, range.bytes()); }

bool PageSource::map(Span page, bool is_shareable) {
  return within_limit(page.bytes(),
                      [&] { return context_.map(page.begin, page.bytes(), is_shareable); });
}

void PageSource::map_import(Span page, int fd) {
  context_.map_import(page.begin, page.bytes(), fd);
  ledger_.claim(page.bytes(), SIZE_MAX);
  add_reserved(page.bytes());
}

void PageSource::unmap(Span page) noexcept {
  unmap_old_address(page);
  remove_reserved(page.bytes());
}

bool PageSource::map_again(Span page, Address second) {
  const ProfilerRange range("move a page");
  return context_.map_again(page.begin, page.bytes(), second);
}

void PageSource::unmap_old_address(Span page) noexcept {
  const ProfilerRange range(kReturning);
  if (!is_lost_) context_.unmap(page.begin, page.bytes());
}

Span PageSource::allocate_chunk(size_t bytes) {
  Span chunk{};
  within_limit(bytes, [&] {
    chunk = is_pinned_in_place_ ? pin_chunk(bytes) : allocate_plain_chunk(bytes);
    return !chunk.is_empty();
  });
  return chunk;
}

// Huge pages that are touched in parallel and then pinned: far quicker than cudaMallocHost.
Span PageSource::pin_chunk(size_t bytes) {
  const Address begin = allocate_pages_to_pin(bytes);
  if (!begin) return {};
  Cleanup undo([&] { release_pages(begin, bytes); });
  threads_.touch_pages(begin, bytes);
  const Address for_kernels = context_.pin(begin, bytes);
  if (!for_kernels) return {};
  GPUMEM_ASSERT(for_kernels == begin);
  undo.dismiss();
  return {begin, begin + bytes};
}

Span PageSource::allocate_plain_chunk(size_t bytes) {
  Address allocation = context_.allocate(kind_, bytes + padding_);
  // Drivers align allocations of this size, but do not promise to.
  if (allocation % kHugePage && padding_ == 0) {
    context_.deallocate(kind_, allocation);
    padding_ = kHugePage;
    allocation = context_.allocate(kind_, bytes + padding_);
  }
  if (!allocation) return {};
  const Address begin = round_up(allocation, kHugePage);
  Cleanup undo([&] {
    allocations_.erase(begin);
    context_.deallocate(kind_, allocation);
  });
  allocations_[begin] = allocation;
  if (announces_chunks()) context_.announce_segment(begin, bytes);
  undo.dismiss();
  return {begin, begin + bytes};
}

void PageSource::free_chunk(Span chunk) noexcept {
  const ProfilerRange range(kReturning);
  if (is_pinned_in_place_) {
    context_.unpin(chunk.begin);
    release_pages(chunk.begin, chunk.bytes());
  } else {
    if (announces_chunks() && !is_lost_) context_.retract_segment(chunk.begin);
    context_.deallocate(kind_, allocations_.extract(chunk.begin).mapped());
  }
  remove_reserved(chunk.bytes());
}

void PageSource::on_context_lost() noexcept {
  remove_reserved(reserved_);
  is_lost_ = true;
}

}  // namespace gpumem::internal
