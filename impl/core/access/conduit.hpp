#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include <hetcomm/buffer.hpp>

#include "os/fd.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

/// Carries questions one way and answers the other, as records: a header of a size that both ends know, and a payload.
/// Nothing here waits. One thread uses it at a time, except where said.
class Conduit {
 public:
  enum class State : std::uint8_t { open, ended, garbled };
  /// Which records must end a sleep.
  enum class Interest : std::uint8_t { none, pushed, any };

  /// The `size` bytes at `offset` in the blocks.
  struct Payload {
    std::span<const Block> blocks{};
    std::uint64_t offset = 0;
    std::size_t size = 0;
  };

  explicit Conduit(os::Fd socket) noexcept : socket_(std::move(socket)) {}
  Conduit(const Conduit&) = delete;
  Conduit& operator=(const Conduit&) = delete;
  virtual ~Conduit() = default;

  /// How long the chunks of an operation of this size should be.
  [[nodiscard]] virtual std::size_t chunk_for(std::uint64_t size) const noexcept = 0;

  /// `put` takes a whole record, and may be called only when `has_room` has said so. The record may be held back, or go
  /// unnoticed, until `push` or a `next` that finds nothing.
  virtual bool has_room(std::size_t payload) noexcept = 0;
  virtual void put(std::span<const std::byte> header, const Payload& payload) noexcept = 0;
  virtual void push() noexcept = 0;

  /// The same as `put`, but the record goes shortly even if no call follows. Only where `can_post` has said so.
  virtual void post(std::span<const std::byte> header, const Payload& payload) noexcept { put(header, payload); }
  virtual bool can_post() noexcept { return true; }

  /// Fills `header` from the next record, if that has come. All of the last one's payload must have been taken.
  virtual bool next(std::span<std::byte> header) noexcept = 0;
  /// Fills the start of `payload`, which is not empty, and returns how much. With no blocks, it drops the bytes.
  virtual std::size_t take(const Payload& payload) noexcept = 0;

  /// Adds what to sleep on: the room that `has_room` last lacked, and records. False if either has come.
  /// After a sleep that ran to its deadline, arm again without `disarm`.
  virtual bool arm(os::PollSet& set, Interest interest) noexcept = 0;
  virtual void disarm() noexcept {}

  [[nodiscard]] State state() const noexcept { return state_.load(std::memory_order_relaxed); }
  void stop(State why) noexcept { state_.store(why, std::memory_order_relaxed); }
  /// Ends it, and any sleep on it. Any thread may call this.
  void shut() noexcept;

  /// For the asker: changes before its application can know of a withdrawal. Where the two ends share no memory, that
  /// is whenever it may have heard from the target, which `note_news` reports.
  [[nodiscard]] std::uint64_t era() const noexcept { return withdrawals_ != nullptr ? withdrawals_->load() : news_; }
  void note_news() noexcept { ++news_; }
  /// For the target, on any thread, once the buffer is out of the answerer's reach.
  void note_withdrawal() noexcept {
    if (withdrawals_ != nullptr) withdrawals_->fetch_add(1);
  }

 protected:
  [[nodiscard]] int socket() const noexcept { return socket_.get(); }
  void count_withdrawals_in(std::atomic<std::uint64_t>& shared) noexcept { withdrawals_ = &shared; }

 private:
  os::Fd socket_;
  std::atomic<State> state_{State::open};  // Relaxed: it publishes nothing.
  std::atomic<std::uint64_t>* withdrawals_ = nullptr;
  std::uint64_t news_ = 0;
};

/// The two ends of a conduit, over the streams that a Channel hands out: through shared memory if the stream is a Unix
/// socket. The answering end must be opened first. Both throw Error.
std::unique_ptr<Conduit> open_answering_conduit(os::Fd stream);
std::unique_ptr<Conduit> open_asking_conduit(os::Fd stream);

}  // namespace hetcomm::detail
