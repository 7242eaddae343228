#include "memory/gpu/gpu_streams.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "memory/gpu/gpu_device.hpp"

namespace hetcomm::detail::gpu {
namespace {

/// While a graph is captured from a stream, that must not be used; nor must the default stream, if it would wait for
/// that one. Either would spoil the capture, whereas asking does not.
bool is_capturing(GPU(Stream_t) stream) noexcept {
  auto status = GPU(StreamCaptureStatusNone);
  const Code code = GPU(StreamIsCapturing)(stream, &status);
  return succeeded(code) ? status != GPU(StreamCaptureStatusNone) : code == GPU(ErrorStreamCaptureImplicit);
}

class DefaultStreamFence final : public Fence {
 public:
  explicit DefaultStreamFence(int device) : device_(device), event_(device) {}

  CopyState test() noexcept override {
    if (!is_recorded_) {
      const DeviceScope scope(device_);
      if (is_capturing(nullptr)) return CopyState::running;
      if (!event_.record(nullptr)) return CopyState::failed;
      is_recorded_ = true;
    }
    return event_.test();
  }

  bool wait() noexcept override {
    CopyState state = test();
    for (; !is_recorded_ && state == CopyState::running; state = test()) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    return state != CopyState::failed && event_.wait();
  }

 private:
  int device_;
  Event event_;
  bool is_recorded_ = false;
};

/// The counters that streams wait on. They are never freed, and only ever grow: a stream may come to a wait long after
/// its request has gone, and the counter has passed to another.
class Counters {
 public:
  static Counters& instance() {
    static auto* const one = new Counters;
    return *one;
  }

  /// The device must be current. Throws Error.
  Counter take(int device) {
    const std::scoped_lock lock(mutex_);
    std::vector<Counter>& free = free_[device];
    if (free.empty()) {
      free = allocate_counters();
      free.reserve(made_ += free.size());
    }
    const Counter counter = free.back();
    free.pop_back();
    return counter;
  }

  void give_back(int device, const Counter& counter) noexcept {
    const std::scoped_lock lock(mutex_);
    free_.find(device)->second.push_back(counter);
  }

 private:
  std::mutex mutex_;
  std::map<int, std::vector<Counter>> free_;
  std::size_t made_ = 0;
};

class GpuOrder final : public StreamOrder {
 public:
  /// The device must be current. Throws Error.
  GpuOrder(int device, GPU(Stream_t) stream)
      : device_(device), stream_(stream), event_(device), counter_(Counters::instance().take(device)) {}
  ~GpuOrder() override { Counters::instance().give_back(device_, counter_); }

  bool mark() noexcept override {
    const DeviceScope scope(device_);
    return !is_capturing(stream_) && event_.record(stream_);
  }
  CopyState test() noexcept override { return event_.test(); }
  bool wait() noexcept override { return event_.wait(); }

  bool hold() noexcept override {
    const DeviceScope scope(device_);
    return wait_for_counter(stream_, counter_, count().load(std::memory_order_relaxed) + 1);
  }
  // Pairs with the device's wait: the work after it sees a message that the CPU has put in pinned memory.
  void release() noexcept override {
    count().store(count().load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

 private:
  [[nodiscard]] std::atomic_ref<std::uint64_t> count() const noexcept { return std::atomic_ref(*counter_.on_host); }

  int device_;
  GPU(Stream_t) stream_;
  Event event_;
  Counter counter_;
};

class GpuStream final : public UserStream {
 public:
  GpuStream(int device, GPU(Stream_t) stream) noexcept : device_(device), stream_(stream) {}

  [[nodiscard]] std::unique_ptr<StreamOrder> open_order() const override {
    const DeviceScope scope(device_);
    check(scope.entered(), "use device " + std::to_string(device_));
    return std::make_unique<GpuOrder>(device_, stream_);
  }

 private:
  int device_;
  GPU(Stream_t) stream_;
};

}  // namespace

std::unique_ptr<Fence> default_stream_fence(int device) {
  const DeviceScope scope(device);
  // An event takes a round trip to the device even on an idle stream.
  if (succeeded(scope.entered()) && !is_capturing(nullptr) && are_default_streams_idle()) return nullptr;
  auto fence = std::make_unique<DefaultStreamFence>(device);
  fence->test();
  return fence;
}

std::shared_ptr<UserStream> wrap_stream(void* stream) {
  count_devices();
  int device = 0;
  {
    const DeviceScope scope;
    check(GPU(GetDevice)(&device), "tell the current device");
  }
  auto wrapped = std::make_shared<GpuStream>(device, static_cast<GPU(Stream_t)>(stream));
  // What could go wrong at each start is tried once here, where it can be explained.
  const std::unique_ptr<StreamOrder> trial = wrapped->open_order();
  if (!trial->mark()) {
    throw Error(Status::invalid_argument, "that is not a " GPU_RUNTIME " stream of the current device, number " +
                                              std::to_string(device) + ", or a graph is being captured from it");
  }
  if (!trial->hold()) {
    throw Error(Status::unsupported, "this " GPU_RUNTIME " driver cannot make a stream wait for a value in memory; " +
                                         std::string(cure_for_no_waits));
  }
  trial->release();
  return wrapped;
}

}  // namespace hetcomm::detail::gpu
