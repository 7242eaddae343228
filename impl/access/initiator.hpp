// One-sided access in software. A read or an atomic waits for its answer. So does the first write to a buffer, the
// first after a withdrawal, and on TCP the first after any other transfer. Other writes to host memory are over once
// they are queued. On TCP, short ones leave at the endpoint's next wait, or from the library's thread after 1 to 20 ms.
//
// After a request, the target's thread polls for 100 us if its waiting is `spin` and 50 us if `adaptive`, while that
// pays. After 100 ms without one it leaves the endpoint to an application that keeps waiting there, so the next access
// may take a millisecond or two.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "access/records.hpp"
#include "channel/access_stream.hpp"

namespace hetcomm::detail {

/// The initiator's end of the protocol.
class Initiator {
 public:
  enum class Outcome : std::uint8_t {
    no_room,    ///< Ask again.
    requested,  ///< The operation will be finished when its last chunk is answered.
    posted,     ///< The caller finishes it.
  };

  /// A stream that keeps up always has room, and must not keep a long write's caller from its deadline (R6).
  static constexpr std::uint64_t bytes_per_turn = std::uint64_t{8} << 20;

  explicit Initiator(std::unique_ptr<AccessStream> stream) noexcept : stream_(std::move(stream)) {}

  /// Everything has taken effect.
  [[nodiscard]] bool idle() const noexcept { return !awaits_responses() && !unconfirmed_; }
  [[nodiscard]] bool writes_pending() const noexcept { return unconfirmed_ || completed_ < last_write_; }
  /// Posted writes may be waiting on this side for a further call.
  [[nodiscard]] bool holds_writes_back() const noexcept { return unconfirmed_ && stream_->holds_back(); }
  [[nodiscard]] bool got_garbage() const noexcept { return stream_->state() == AccessStream::State::garbled; }
  [[nodiscard]] bool has_ended() const noexcept { return stream_->state() == AccessStream::State::ended; }
  /// See `Stats::writes_lost`.
  [[nodiscard]] bool has_lost_writes() const noexcept { return has_lost_writes_; }
  /// Whether a posted write was refused since the last call.
  bool take_refusal() noexcept { return std::exchange(refused_, false); }
  /// The application may have heard from the target.
  void note_news() noexcept { stream_->note_news(); }
  void note_flush() noexcept { stream_->note_flush(); }

  /// Puts as many chunks of `op` as fit in a turn, counting them in `op.chunks_requested`.
  Outcome request(AccessOperation& op) noexcept;
  /// Posts a write of one short block that lies inside the window, if that can be done now.
  bool try_posting(const Window& window, std::uint64_t at, const Block& block) noexcept;
  static constexpr std::size_t longest_short_write = 4096;

  /// Asks for a response that follows the posted writes, unless one is coming. True if it did.
  bool confirm() noexcept;
  bool read_responses() noexcept;

  /// As `Channel::arm`. A stream that has ended is not watched: the transport finds out what became of the peer.
  bool arm(os::PollSet& set) noexcept {
    return stream_->arm(set, awaits_responses() ? AccessStream::Interest::pushed : AccessStream::Interest::none) &&
           cut_short_ == nullptr;
  }
  void disarm() noexcept { stream_->disarm(); }

  /// The responses to `op` will be dropped.
  void forget(const Operation& op) noexcept;
  /// Finishes the operations that were asked whole.
  void end(Status status) noexcept;

 private:
  struct Chunk {
    AccessOperation* op = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t epoch = 0;  // When it was asked.
    std::uint32_t read = 0;   // The size of the payload that a successful response has.
    bool last = false;
  };

  [[nodiscard]] bool awaits_responses() const noexcept { return requested_ != completed_; }
  bool can_request(std::size_t payload) noexcept;
  void expect_response(const Chunk& chunk, bool writes) noexcept;
  bool take_header() noexcept;
  void conclude(const Chunk& chunk) noexcept;

  std::unique_ptr<AccessStream> stream_;
  std::array<Chunk, 256> chunks_{};
  std::uint64_t requested_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t last_write_ = 0;   // Once this many chunks are answered, every write but the unconfirmed is done.
  std::uint64_t last_posted_ = 0;  // The same for the posted writes alone.
  bool unconfirmed_ = false;       // Writes were posted after the last request that gets an response.
  // These two are settled at the first chunk of the operation that is being asked.
  bool posting_ = false;
  std::size_t chunk_size_ = 0;
  const Operation* cut_short_ = nullptr;  // Its turn ended, though there may be room for more.
  bool refused_ = false;
  bool has_lost_writes_ = false;
  std::optional<AccessResponse> response_;  // The oldest chunk's, while its payload comes.
  std::size_t taken_ = 0;
};

}  // namespace hetcomm::detail
