#include "transfer/pipeline.hpp"

#include "base/spin_lock.hpp"
#include "driver/profiler.hpp"
#include "os/os.hpp"

namespace gpumem::internal {
namespace {

// An upload runs fastest through a ring so short that it stays in the cache that the cores share.
constexpr size_t kCachedRingBytes = 8 * MiB;
constexpr size_t kLargestUploadChunk = kCachedRingBytes / 8;
constexpr size_t kBytesPerWorker = 64 * KiB;
constexpr size_t kBytesPerWokenWorker = 320 * KiB;
constexpr size_t kMostCells = 32;
// Copies with no more than this between them are a series, through which the workers stay awake. It
// is about what waking them takes.
constexpr std::chrono::microseconds kSeriesGap{100};

// Enough chunks to overlap the CPU with the link, and few enough that queuing them is cheap.
size_t chunk_bytes_for(bool is_upload, size_t bytes, size_t least) {
  const size_t chunks = is_upload ? 8 : 16;
  const size_t wanted = is_upload ? std::min(bytes / chunks, kLargestUploadChunk) : bytes / chunks;
  size_t chunk = kSmallestChunk;
  while (chunk < kSlotBytes && chunk < std::max(least, wanted)) chunk *= 2;
  return chunk;
}

// Demoting slows each thread, so it pays only where many of them fill the link. Behind unfinished
// work a longer ring is worth more, if it lets the call return without waiting.
bool suits_cached_ring(const Cargo& cargo, const StreamRef& stream, bool wants_help) {
  if (!cargo.is_upload() || !wants_help || cargo.bytes() < kSlotBytes ||
      cargo.chunk_bytes() > kLargestUploadChunk || !can_demote())
    return false;
  return cargo.ring_bytes() <= kCachedRingBytes ||
         cargo.ring_bytes() > kMostSlotsPerCopy * kSlotBytes ||
         stream.context().is_idle(stream.handle);
}

class Pipeline final : public Job {
 public:
  Pipeline(const Cargo& cargo, const Lease& lease, const StreamRef& stream, ThreadPool& threads,
           unsigned workers, CopyLoop loop)
      : cargo_(cargo),
        lease_(lease),
        stream_(stream),
        threads_(threads),
        chunks_(cargo.chunks()),
        parts_(cargo.parts()),
        cells_per_slot_(kSlotBytes / cargo.chunk_bytes()),
        cells_(std::min(lease.size() * cells_per_slot_, kMostCells)),
        workers_(workers),
        loop_(loop) {}

  bool help() noexcept override {
    size_t part = next_part_.load(std::memory_order_relaxed);
    do {
      if (part >= open_parts_.load(std::memory_order_acquire)) return false;
    } while (!next_part_.compare_exchange_weak(part, part + 1, std::memory_order_relaxed));
    const size_t chunk = part / parts_;
    cargo_.move_part(chunk, part % parts_, cell_of(chunk));
    moved_[chunk % cells_].parts.fetch_add(1, std::memory_order_release);
    return true;
  }

  void upload() {
    open_up_to(std::min(cells_, chunks_));
    while (sent_ < chunks_) {
      if (is_moved(sent_)) {
        send(/*watched=*/sent_ + cells_ < chunks_);
      } else if (landed_ + cells_ < chunks_ && land(/*wait=*/sent_ == landed_ + cells_)) {
        open_up_to(landed_ + cells_);
      } else {
        help_or_rest();
      }
    }
  }

  void download() {
    threads_.wake(workers_);
    for (size_t drained = 0; drained < chunks_;) {
      const bool can_send = sent_ < std::min(drained + cells_, chunks_);
      if (can_send) send(/*watched=*/true);
      if (land(/*wait=*/!can_send && drained == landed_)) {
        open_up_to(landed_);
      } else if (drained < landed_ && is_moved(drained)) {
        ++drained;
      } else if (!can_send) {
        help_or_rest();
      }
    }
  }

 private:
  struct alignas(kCacheLine) Progress {
    std::atomic<size_t> parts{0};  // over all the chunks that the cell has held
  };

  Slot& slot_of(size_t chunk) const { return lease_[chunk % cells_ / cells_per_slot_]; }
  size_t place_of(size_t chunk) const { return chunk % cells_ % cells_per_slot_; }
  Cell cell_of(size_t chunk) const {
    const size_t offset = place_of(chunk) * cargo_.chunk_bytes();
    return {slot_of(chunk).host + offset, slot_of(chunk).device + offset, loop_};
  }
  Event& event_of(size_t chunk) const { return slot_of(chunk).events[place_of(chunk)]; }

  bool is_moved(size_t chunk) const {
    return moved_[chunk % cells_].parts.load(std::memory_order_acquire) ==
           (chunk / cells_ + 1) * parts_;
  }

  void open_up_to(size_t chunks) {
    open_parts_.store(chunks * parts_, std::memory_order_release);
    threads_.wake(workers_);
  }

  void send(bool watched) {
    cargo_.submit(sent_, cell_of(sent_), stream_);
    if (watched) {
      Event& event = event_of(sent_);
      if (!event) event = stream_.context().create_event(false);
      stream_.context().record(event, stream_.handle);
    }
    ++sent_;
    backoff_.reset();
  }

  // Whether the device has finished with one more chunk.
  bool land(bool wait) {
    if (landed_ == sent_) return false;
    Driver& driver = stream_.memory().clock().driver();
    if (wait) {
      driver.wait_for(event_of(landed_));
    } else if (!driver.is_complete(event_of(landed_))) {
      return false;
    }
    ++landed_;
    backoff_.reset();
    return true;
  }

  void help_or_rest() { help() ? backoff_.reset() : backoff_.wait(); }

  const Cargo& cargo_;
  const Lease& lease_;
  const StreamRef& stream_;
  ThreadPool& threads_;
  const size_t chunks_;
  const size_t parts_;
  const size_t cells_per_slot_;
  const size_t cells_;
  const unsigned workers_;
  const CopyLoop loop_;

  alignas(kCacheLine) size_t sent_ = 0;
  size_t landed_ = 0;
  Backoff backoff_;
  alignas(kCacheLine) std::atomic<size_t> next_part_{0};
  std::atomic<size_t> open_parts_{0};
  Progress moved_[kMostCells];
};

}  // namespace

Cargo::Cargo(bool is_upload, size_t bytes, size_t least_chunk)
    : is_upload_(is_upload),
      bytes_(bytes),
      chunk_bytes_(chunk_bytes_for(is_upload, bytes, least_chunk)) {}

bool Stager::is_in_a_series() const {
  return std::chrono::steady_clock::now() - last_copy_ended_.load() < kSeriesGap;
}

std::chrono::microseconds Stager::wanted_linger() const {
  return std::chrono::microseconds(settings_.get<uint64_t>(Setting::copy_spin_us));
}

// A woken worker arrives too late for a short copy, but in time for the next of a series.
bool Stager::expects_help(bool is_upload, size_t bytes) {
  const size_t worth_a_wake_up = is_upload ? MiB : 3 * MiB / 2;
  if (bytes < 2 * kBytesPerWorker || !threads_.has_workers()) return false;
  return bytes >= worth_a_wake_up || threads_.is_awake() || wanted_linger().count() > 0 ||
         is_in_a_series();
}

bool Stager::try_run(const Cargo& cargo, const StreamRef& stream, bool wants_help) {
  Lease lease(stream);
  const bool is_cached = suits_cached_ring(cargo, stream, wants_help);
  const size_t ring_bytes = std::min(cargo.ring_bytes(), is_cached ? kCachedRingBytes : SIZE_MAX);
  staging_.lend(lease, stream.context(), divide_up(ring_bytes, kSlotBytes),
                wants_help && !cargo.is_upload());
  if (lease.size() == 0) return false;
  {
    const ProfilerRange range("staged copy");
    const std::chrono::microseconds linger =
        std::max(wanted_linger(), is_in_a_series() ? kSeriesGap : std::chrono::microseconds());
    // Workers that will sleep again at once should each have enough to do to pay for their wake-up.
    const size_t share = linger.count() > 0 ? kBytesPerWorker : kBytesPerWokenWorker;
    const size_t workers = wants_help ? std::min<size_t>(cargo.bytes() / share, UINT8_MAX) : 0;
    if (wants_help) threads_.set_linger(linger);
    Pipeline pipeline(cargo, lease, stream, threads_, static_cast<unsigned>(workers),
                      is_cached ? CopyLoop::demoting : CopyLoop::streaming);
    const ThreadPool::Offer offer(threads_, pipeline);
    cargo.is_upload() ? pipeline.upload() : pipeline.download();
  }
  lease.end_after(cargo.is_upload() ? stream.mark() : Fence{});
  if (cargo.bytes() >= 2 * kBytesPerWorker) on_copy_ended();
  return true;
}

bool Stager::run(const Cargo& cargo, const StreamRef& stream, bool wants_help) {
  if (try_run(cargo, stream, wants_help)) return true;
  // It also keeps the fallback from blocking inside the driver, where it could hold up others.
  stream.wait();
  return try_run(cargo, stream, wants_help);
}

void Stager::run_in_any_case(const Cargo& cargo, const StreamRef& stream) {
  if (run(cargo, stream, expects_help(cargo.is_upload(), cargo.bytes()))) return;
  const Cell cell{allocate_pages_to_pin(kSlotBytes), 0, CopyLoop::cached};
  if (!cell.host) throw std::bad_alloc();
  const Cleanup release([&] {
    stream.context().drain(stream.handle);
    release_pages(cell.host, kSlotBytes);
  });
  for (size_t chunk = 0; chunk < cargo.chunks(); ++chunk) {
    if (!cargo.is_upload()) cargo.submit(chunk, cell, stream);
    stream.wait();
    for (size_t part = 0; part < cargo.parts(); ++part) cargo.move_part(chunk, part, cell);
    if (cargo.is_upload()) cargo.submit(chunk, cell, stream);
  }
}

}  // namespace gpumem::internal
