// How a transfer is ordered with the application's own work on a device. endpoint/stream_ordering.hpp uses this.
#pragma once

#include <cstdint>
#include <memory>

namespace hetcomm::detail {

enum class CopyState : std::uint8_t { running, done, failed };

/// The end of the work that the application had given a device at some moment. One thread uses it at a time.
class Fence {
 public:
  Fence() noexcept = default;
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  virtual ~Fence() = default;

  virtual CopyState test() noexcept = 0;
  /// Waits, without a limit. False if the work has failed.
  virtual bool wait() noexcept = 0;
};

/// One request's place in one stream of the application's. No call but `wait` waits.
class StreamOrder : public Fence {
 public:
  /// Moves the fence to the end of what the stream has now. False if the runtime refuses.
  virtual bool mark() noexcept = 0;
  /// Keeps what the stream is given from now on from running, until `release`. False if the runtime refuses.
  virtual bool hold() noexcept = 0;
  /// Follows each `hold` that succeeded, on any thread.
  virtual void release() noexcept = 0;
};

/// What is behind a Stream. Any thread may use it.
class UserStream {
 public:
  virtual ~UserStream() = default;
  /// The result does not need this object. Throws Error.
  [[nodiscard]] virtual std::unique_ptr<StreamOrder> open_order() const = 0;
};

}  // namespace hetcomm::detail
