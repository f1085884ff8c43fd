// The short way for a copy, or a batch of a few, that goes to the driver as it is. After a pause, a
// call's time goes on fetching its code, so this is one function with few branches. Whatever it
// does not know to be right and plain it leaves to the long way, which has all the refusals. What
// it calls is marked hot, so that the linker puts it on the same few pages.
#include "transfer/route.hpp"
#include "transfer/transfers.hpp"

namespace gpumem::internal {
namespace {

// The live block of that kind that starts at `address`. Empty if a copy would need a fence on it.
Span plain_block(const BlockTable& table, Address address, Kind kind, Owner& owner,
                 Completion completion) {
  Block* const block = table.starting_at(address);
  if (!block) return {};
  Heap& heap = Heap::of(*block);
  const bool needs_no_fence = &heap == &owner.heap(kind) ||
                              &heap == &owner.memory().any_stream().heap(kind) ||
                              (completion == Completion::awaited &&
                               &heap.pool() == &owner.memory().pool(kind) && !heap.region());
  return {address, address + (needs_no_fence ? heap.live_bytes_of(*block, address) : 0)};
}

}  // namespace

[[gnu::flatten, gnu::hot]] bool Transfers::try_short_way(const gpumem_copy_t* copies, size_t count,
                                                         Direction direction,
                                                         const StreamRef& stream,
                                                         Completion completion) {
  const bool is_upload = direction == GPUMEM_H2D;
  const bool is_awaited = completion == Completion::awaited;
  const bool is_on_device = direction == GPUMEM_D2D;
  if (count > (is_on_device ? kFewOnDevice : kFewOverTheLink) || !stream.is_executing() ||
      is_watched() || (direction == GPUMEM_D2H && stager_.large_downloads().has_any()))
    return false;

  const BlockTable& table = directory_.table();
  const size_t least_staged = is_upload ? kLeastStagedUpload : kLeastStagedDownload;
  Piece list[kFewOverTheLink];
  // Entries often share their blocks, so the last one on each side is remembered.
  Span device{};
  Span far_side{};
  size_t pageable_entries = 0;
  for (size_t i = 0; i < count; ++i) {
    list[i] = {address_of(copies[i].dst), address_of(copies[i].src), copies[i].bytes};
    const auto [dst, src, bytes] = list[i];
    const Address here = is_upload ? dst : src;
    const Address there = is_upload ? src : dst;
    const Address gap = std::max(dst, src) - std::min(dst, src);
    if (bytes == 0 || bytes >= LargeDownloads::kLeastBytes || gap < bytes || !dst || !src ||
        std::max(dst, src) >= kAbsurdBytes)
      return false;
    if (!device.contains({here, here + bytes}))
      device = plain_block(table, here, GPUMEM_KIND_DEVICE, *stream.owner, completion);
    if (!device.contains({here, here + bytes})) return false;

    if (far_side.contains({there, there + bytes})) continue;
    if (is_on_device || table.pool_at(there)) {
      far_side = plain_block(table, there, is_on_device ? GPUMEM_KIND_DEVICE : GPUMEM_KIND_PINNED,
                             *stream.owner, completion);
    } else {
      // What is right for pageable memory is right for pinned memory too, unless it adds a wait.
      const bool suits_pageable = count == 1 ? bytes < least_staged && (is_upload || is_awaited)
                                             : is_upload && bytes <= kLargestOfFewPageable;
      const bool needs_no_answer = count == 1 || (is_awaited && pageable_entries > 0);
      const PointerFacts facts =
          suits_pageable && needs_no_answer ? PointerFacts{} : directory_.driver().describe(there);
      if (facts.kind == GPUMEM_KIND_PAGEABLE && suits_pageable) {
        ++pageable_entries;
        continue;
      }
      if (facts.kind != GPUMEM_KIND_PINNED) return false;
      far_side = {facts.begin, facts.begin + facts.bytes};
    }
    if (!far_side.contains({there, there + bytes})) return false;
  }
  if (pageable_entries > 0 && pageable_entries < count) return false;

  if (!is_awaited) stream.seek_proof_if_wanted();
  if (is_upload && pageable_entries > 0) wait_before_reading(stream, completion);
  Cleanup outlast_the_copy([&] { stream.context().drain(stream.handle); });
  if (!is_awaited) outlast_the_copy.dismiss();
  stream.context().copy_list(list, count, direction, pageable_entries > 0, stream.handle);
  if (is_awaited) stream.wait();
  outlast_the_copy.dismiss();
  return true;
}

}  // namespace gpumem::internal
