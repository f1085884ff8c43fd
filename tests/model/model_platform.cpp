// The platform on the model driver.
#include <algorithm>
#include <cstring>
#include <thread>

#include "model/model_driver.hpp"
#include "os/os.hpp"
#include "support/platform.hpp"

namespace test {
namespace {

unsigned char* bytes_behind(const void* ptr, size_t bytes) {
  return test::bytes_behind(gm::address_of(ptr), bytes);
}

void launch(Stream stream, gm::HostStream::Task kernel) {
  model().model_of(stream).enqueue(stream, std::move(kernel));
}

class ModelGraph final : public Graph {
 public:
  explicit ModelGraph(std::shared_ptr<Recording> recording) : recording_(std::move(recording)) {}

  Executable instantiate() override {
    return [recording = recording_](Stream stream) {
      launch(stream, [recording] { recording->replay(); });
    };
  }

 private:
  std::shared_ptr<Recording> recording_;
};

class ModelPlatform final : public Platform {
 public:
  Stream create_stream(int device) override { return model().model_on(device).create_stream(0); }
  void destroy_stream(Stream stream) override { model().model_of(stream).destroy_stream(stream); }
  void wait(Stream stream) override { model().model_of(stream).wait_for(stream); }
  void wait_for_all() override {
    for (int device = 0; device < model().device_count(); ++device)
      model().model_on(device).wait_for_all_streams();
  }

  std::shared_ptr<void> allocate(gpumem_kind_t kind, size_t bytes) override {
    // As the base class, so that the memory outlasts the loss of the context.
    gm::HostContext& context = model().model_on(0);
    const size_t padded = gm::round_up(bytes, gm::kHugePage);
    if (kind == GPUMEM_KIND_PINNED) {
      const gm::Address pages = context.HostContext::pin(gm::allocate_pages_to_pin(padded), bytes);
      return {gm::pointer_to(pages), [&context, pages, padded](void*) {
                context.HostContext::unpin(pages);
                gm::release_pages(pages, padded);
              }};
    }
    const gm::Address memory = context.HostContext::allocate(kind, padded);
    if (!memory) return nullptr;
    return {gm::pointer_to(memory), [&context, kind, memory](void*) {
              context.wait_for_all_streams();
              context.HostContext::deallocate(kind, memory);
            }};
  }

  void write(void* dst, int byte, size_t bytes, Stream stream) override {
    launch(stream, [to = bytes_behind(dst, bytes), byte, bytes] { std::memset(to, byte, bytes); });
  }
  void expect(const void* src, int byte, size_t bytes, Signals* signals, Stream stream) override {
    launch(stream, [from = bytes_behind(src, bytes), byte, bytes, signals] {
      if (from[0] != byte || std::memcmp(from, from + 1, bytes - 1) != 0) {
        __atomic_store_n(&signals->mismatches, 1, __ATOMIC_RELEASE);
      }
    });
  }
  void hold(Signals* signals, Stream stream) override {
    launch(stream, [signals] {
      const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(kGateSeconds);
      while (!__atomic_load_n(&signals->is_open, __ATOMIC_ACQUIRE)) {
        if (std::chrono::steady_clock::now() > limit)
          return __atomic_store_n(&signals->has_timed_out, 1, __ATOMIC_RELEASE);
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      }
    });
  }
  void dawdle(int microseconds, Stream stream) override {
    launch(stream, [=] { std::this_thread::sleep_for(std::chrono::microseconds(microseconds)); });
  }
  void fault(Stream stream) override {
    launch(stream, [&context = model().model_of(stream)] { context.fault(); });
  }
  void download(void* dst, const void* src, size_t bytes) override {
    std::memcpy(dst, bytes_behind(src, bytes), bytes);
  }

  void begin_capture(Stream stream, bool /*is_relaxed*/) override {
    model().model_of(stream).begin_capture(stream);
  }
  void order_in_capture(Stream later, Stream earlier) override {
    model().model_of(earlier).share_capture(later, earlier);
  }
  std::unique_ptr<Graph> end_capture(Stream stream) override {
    const std::shared_ptr<Recording> recording = model().model_of(stream).end_capture(stream);
    return recording ? std::make_unique<ModelGraph>(recording) : nullptr;
  }

  void validate(int device) override { validate_books(device); }

  // As cudaDeviceReset does.
  void in_doomed_context(const std::function<void()>& work) override {
    work();
    model().model_on(0).lose();
  }
};

}  // namespace

void require_platform() {}

Platform& platform() {
  static ModelPlatform modelled;
  model();
  return modelled;
}

}  // namespace test
