// Ray tracing: parameter blocks that are freed while their kernel runs, and frames to download.
#include <array>
#include <deque>

#include "support/device.hpp"
#include "workloads/buffer.hpp"
#include "workloads/workloads.hpp"

namespace bench {
namespace {

class Renderer {
 public:
  explicit Renderer(const MemoryApi& api) : api_(api), parameters_(api, 152, stream_) {}

  // Renders a frame and returns the time taken.
  double step() {
    const HostArray parameters = fresh_array(152);
    const double elapsed = time_ns([&] {
      if (frames_ % 100 == 0) resize(frames_ / 100 % 2 == 0 ? kSmallPixels : kLargePixels);
      parameters_.upload(parameters);
      intensity_.free();
      intensity_ = Buffer(api_, 4, stream_);
      launch(Relay{{parameters_.contents()}, {intensity_.rewritten(), images_[0].rewritten()}},
             stream_);
      images_[0].download(pixels_);
    });
    images_[0].verify(pixels_);
    ++frames_;
    return elapsed;
  }

 private:
  static constexpr size_t kSmallPixels = size_t{1200} * 800;
  static constexpr size_t kLargePixels = size_t{1920} * 1080;

  // The first image is 8-bit RGBA and the others are float RGBA.
  void resize(size_t pixels) {
    for (size_t i = 0; i < images_.size(); ++i) {
      images_[i].free();
      images_[i] = Buffer(api_, pixels * (i == 0 ? 4 : 16), stream_);
    }
  }

  const MemoryApi& api_;
  Stream stream_;
  Buffer parameters_;
  Buffer intensity_;
  std::array<Buffer, 5> images_;
  HostArray pixels_ = HostArray(kSmallPixels);
  size_t frames_ = 0;
};

}  // namespace

// Launches run ahead of the device, so a sample is the mean over a burst that ends with a wait.
Figures ray_launches(Rivals rivals) {
  constexpr int kLaunchesPerBurst = 500;
  constexpr uint32_t kKernelNs = 20'000;
  const std::vector<MemoryApi> apis = all_apis(rivals);
  const Stream& stream = thread_stream();
  return compare(apis, with_effort({200, 0}), [&](size_t i) {
    const double elapsed = time_ns([&] {
      for (int count = 0; count < kLaunchesPerBurst; ++count) {
        const Buffer parameters(apis[i], fresh_array(200), stream);
        launch(Relay{{parameters.contents()}, {}, kKernelNs}, stream);
      }
      stream.wait();
    });
    return Samples{elapsed / kLaunchesPerBurst};
  });
}

Figures ray_frames(Rivals rivals) {
  const std::vector<MemoryApi> apis = all_apis(rivals);
  std::deque<Renderer> renderers;
  for (const MemoryApi& api : apis) renderers.emplace_back(api);
  return compare(apis, with_effort({20, 0}), [&](size_t i) {
    Samples frames(50);
    for (double& frame : frames) frame = renderers[i].step();
    return frames;
  });
}

}  // namespace bench
