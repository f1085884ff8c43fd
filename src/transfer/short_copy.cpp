// The short way for a small copy over the link. After a pause, a call's time goes on fetching its
// code, so this is one function with few branches. Whatever it does not know to be right and plain
// it leaves to the long way, which has all the refusals.
#include "transfer/transfers.hpp"

namespace gpumem::internal {
namespace {

// Whether the range starts a block of that kind, and the copy needs no fence on it.
bool is_plain_block(const BlockTable& table, Address address, size_t bytes, Kind kind, Owner& owner,
                    Completion completion) {
  Block* const block = table.starting_at(address);
  if (!block) return false;
  Heap& heap = Heap::of(*block);
  const bool needs_no_fence = &heap == &owner.heap(kind) ||
                              &heap == &owner.memory().any_stream().heap(kind) ||
                              (completion == Completion::awaited &&
                               &heap.pool() == &owner.memory().pool(kind) && !heap.region());
  return needs_no_fence && heap.is_live_with(*block, address, bytes);
}

}  // namespace

[[gnu::flatten, gnu::hot]] bool Transfers::try_short_copy(Address dst, Address src, size_t bytes,
                                                          Direction direction, Stream handle,
                                                          Completion completion) {
  const bool is_upload = direction == GPUMEM_H2D;
  const bool is_awaited = completion == Completion::awaited;
  const Address host = is_upload ? src : dst;
  if (bytes >= kLeastStagedUpload || direction == GPUMEM_D2D || is_watched()) return false;
  if (!host || host >= kAbsurdBytes || std::max(dst, src) - std::min(dst, src) < bytes)
    return false;
  if (!is_upload && stager_.large_downloads().has_any()) return false;

  const StreamIdentity identity = directory_.driver().identify(handle, nullptr);
  Owner* const owner = directory_.recent_owner(identity);
  if (!owner) return false;
  const StreamRef stream{{handle, Capture::none, identity.id, owner->timeline_if(identity.id)},
                         owner};
  const BlockTable& table = directory_.table();
  const auto is_plain = [&](Address address, Kind kind) {
    return is_plain_block(table, address, bytes, kind, *owner, completion);
  };
  if (!stream.timeline || !is_plain(is_upload ? dst : src, GPUMEM_KIND_DEVICE)) return false;
  // Only the driver knows whether a queued download to other memory has to be waited for.
  const bool is_foreign = !table.pool_at(host);
  if (is_foreign ? !is_upload && !is_awaited : !is_plain(host, GPUMEM_KIND_PINNED)) return false;

  if (!is_awaited) stream.seek_proof_if_wanted();
  // A blocking upload reads its source only after the stream's earlier work, which may write it.
  if (is_awaited && is_upload && is_foreign && !stream.is_idle()) stream.wait();
  Cleanup outlast_the_copy([&] { stream.context().drain(handle); });
  if (!is_awaited) outlast_the_copy.dismiss();
  stream.context().copy({dst}, {src}, bytes, direction, handle);
  if (is_awaited) stream.wait();
  outlast_the_copy.dismiss();
  return true;
}

}  // namespace gpumem::internal
