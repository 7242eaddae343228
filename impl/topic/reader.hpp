#pragma once

#include <vector>

#include "topic/layout.hpp"

namespace hetcomm::detail::topic {

/// The reader's half of layout.hpp, for a subscriber on this host, and for the publisher's forwarder to one that is
/// not. Whatever instruction it stops at, its page is true.
class Reader {
 public:
  Reader(Directory directory, ReaderPage& page, const Terms& terms, Keep keep)
      : directory_(directory),
        page_(page),
        key_(terms.topic),
        cursor_(terms.next),
        is_waited_for_(terms.is_waited_for != 0),
        keep_(keep) {
    free_holds_.reserve(terms.max_held);
  }

  /// Goes on with what `FrameRing::change_keep` has given.
  void change(const Terms& terms, Keep keep) noexcept {
    cursor_ = terms.next;
    is_waited_for_ = terms.is_waited_for != 0;
    keep_ = keep;
  }

  /// The sequence of the first frame that it has neither taken nor passed over.
  [[nodiscard]] std::uint64_t cursor() const noexcept { return cursor_; }
  [[nodiscard]] bool has_frame() const noexcept {
    // The stamp comes in the same cache line as the rest of the entry.
    return (is_waited_for_ ? directory_.entry(cursor_).stamp : directory_->head).load() > cursor_;
  }
  [[nodiscard]] std::uint32_t likely_next_slot() const noexcept { return likely_next_slot_; }
  /// `ok`, or how the publisher has ended. Ask this before `has_frame`.
  [[nodiscard]] Status end() const noexcept { return directory_->end.load(); }

  /// There must be a frame, and fewer than `Terms::max_held` must be held. Nothing if the directory is garbled.
  std::optional<Frame> take() noexcept {
    const std::uint32_t hold = free_hold();
    // The publisher must overtake a reader in the middle of this for it to fail, and cannot do so for ever.
    for (int tries = 0; tries != 1 << 20; ++tries) {
      const std::uint64_t sequence = choose();
      const DirectoryEntry& entry = directory_.entry(sequence);
      const Frame frame{sequence, entry.length.load(std::memory_order_acquire),
                        entry.slot.load(std::memory_order_acquire), entry.note.load(std::memory_order_acquire), hold};
      if (is_waited_for_) {
        page_.holds(hold).store(frame.slot + 1, std::memory_order_release);
      } else if (page_.holds(hold).store(frame.slot + 1); directory_->tail.load() > sequence) {
        continue;
      }
      likely_next_slot_ = entry.likely_next_slot.load(std::memory_order_relaxed);
      cursor_ = sequence + 1;
      page_.cursor.store(cursor_ + key_, std::memory_order_release);
      return frame;
    }
    return std::nullopt;
  }

  // After each of these two, the caller wakes the publisher if it says so.

  [[nodiscard]] bool release(std::uint32_t hold) noexcept {
    free_holds_.push_back(hold);
    page_.holds(hold).store(0);
    return must_wake_publisher();
  }
  [[nodiscard]] bool leave() noexcept {
    page_.cursor.store(ReaderPage::has_left + key_);
    return must_wake_publisher();
  }

  /// Asks to be woken by the next frame, or the end. The caller then looks again.
  void await_frame(ReaderPage::Sleep how) noexcept {
    page_.awaits_frame.fetch_or(how);
    (void)directory_->head.load();  // Whoever has seen it sees the stamps before it.
  }
  /// False if the publisher has done so, or is about to.
  bool stop_awaiting(ReaderPage::Sleep how) noexcept {
    return (page_.awaits_frame.load() & how) != 0 && (page_.awaits_frame.fetch_and(~how) & how) != 0;
  }

 private:
  [[nodiscard]] std::uint64_t choose() const noexcept {
    if (is_waited_for_) return cursor_;
    return std::max(cursor_, keep_ == Keep::newest ? directory_->head.load() - 1 : directory_->tail.load());
  }

  std::uint32_t free_hold() noexcept {
    if (free_holds_.empty()) {
      page_.holds_used.store(++holds_used_);
      return holds_used_ - 1;
    }
    const std::uint32_t hold = free_holds_.back();
    free_holds_.pop_back();
    return hold;
  }

  bool must_wake_publisher() noexcept {
    return page_.publisher_awaits_room.load() != 0 && page_.publisher_awaits_room.exchange(0) != 0;
  }

  Directory directory_;
  ReaderPage& page_;
  std::uint64_t key_;
  std::uint64_t cursor_;
  bool is_waited_for_;
  Keep keep_;
  std::uint32_t holds_used_ = 0;
  std::uint32_t likely_next_slot_ = 0;
  std::vector<std::uint32_t> free_holds_;
};

}  // namespace hetcomm::detail::topic
