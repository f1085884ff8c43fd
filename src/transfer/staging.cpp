#include "transfer/staging.hpp"

#include "os/os.hpp"

namespace gpumem::internal {

Lease::~Lease() {
  if (count_ > 0) stream_.context().drain(stream_.handle);
  end_after({});
}

void Lease::end_after(const Fence& fence) noexcept {
  while (count_ > 0) {
    Slot& slot = *slots_[--count_];
    slot.busy_until = fence;
    slot.is_lent = false;
  }
}

void Staging::lend(Lease& lease, Context& context, size_t wanted, bool takes_turns) {
  Ring& ring = ring_of(context);
  // Half of what is left, so that copies on other threads find some too.
  const auto left = static_cast<size_t>(std::count_if(
      ring.slots.begin(), ring.slots.end(), [](const Slot& slot) { return !slot.is_lent; }));
  wanted = std::min({wanted, kMostSlotsPerCopy, std::max<size_t>(left / 2, 2)});

  const Timeline* busy = nullptr;
  // The first few slots are more than the caches hold, so the others need not be pinned for it.
  const size_t first = takes_turns ? ring.turn.fetch_add(wanted) : 0;
  for (size_t i = 0; i < ring.slots.size() && lease.size() < wanted; ++i) {
    Slot& slot = ring.slots[i < kMostSlotsPerCopy ? (first + i) % kMostSlotsPerCopy : i];
    if (slot.is_lent || slot.is_lent.exchange(true)) continue;
    Cleanup put_back([&] { slot.is_lent = false; });
    const Fence& fence = slot.busy_until;
    if (!(fence.timeline.get() == busy ? fence.has_passed() : fence.poll())) {
      busy = fence.timeline.get();
    } else if (slot.host || pin(slot, ring)) {
      put_back.dismiss();
      lease.add(slot);
    }
  }
}

bool Staging::pin(Slot& slot, Ring& ring) {
  const auto now = std::chrono::steady_clock::now();
  if (now < ring.next_try.load()) return false;
  std::atomic<size_t>& in_use = budget_of(ring.context.device());
  size_t seen = in_use;
  do {
    if (seen == kSlotsPerDevice) return false;
  } while (!in_use.compare_exchange_weak(seen, seen + 1));

  const Address pages = allocate_pages_to_pin(kSlotBytes);
  Cleanup undo([&] {
    if (pages) release_pages(pages, kSlotBytes);
    --in_use;
  });
  try {
    slot.device = pages ? ring.context.pin(pages, kSlotBytes) : 0;
  } catch (const Error& error) {
    // Drivers refuse with many different errors, and the copy can do without.
    if (error.status() == GPUMEM_ERROR_DEVICE_LOST) throw;
  }
  if (!slot.device) {
    constexpr unsigned kMostDoublings = 12;
    ring.next_try = now + std::chrono::milliseconds(4 << std::min(ring.refusals++, kMostDoublings));
    return false;
  }
  ring.refusals = 0;
  undo.dismiss();
  slot.host = pages;
  return true;
}

Staging::Ring& Staging::ring_of(Context& context) {
  return rings_.find_or_add([&](const Ring& ring) { return &ring.context == &context; },
                            [&] {
                              release_lost();
                              return &rings_.add(context);
                            });
}

// A lost context's slots stay on loan for good.
void Staging::release_lost() noexcept {
  for (Ring& ring : rings_) {
    if (ring.context.is_alive()) continue;
    for (Slot& slot : ring.slots) {
      if (slot.is_lent.exchange(true) || !slot.host) continue;
      ring.context.unpin(slot.host);
      release_pages(slot.host, kSlotBytes);
      --budget_of(ring.context.device());
    }
  }
}

size_t Staging::bytes_on(int device) {
  release_lost();
  return budget_of(device) * kSlotBytes;
}

}  // namespace gpumem::internal
