#include "topic/frame_ring.hpp"

#include "base/internals.hpp"
#include "base/reserve.hpp"
#include "engine/wait.hpp"
#include "memory/device.hpp"
#include "os/futex.hpp"

namespace hetcomm::detail::topic {
namespace {

using namespace std::chrono_literals;

/// Spare slots take addresses before they take memory, and a process has only so many.
constexpr std::uint64_t most_spare_bytes = std::uint64_t{32} << 30;

/// With `realtime` they all take memory at once.
constexpr std::uint64_t most_real_time_spare_bytes = std::uint64_t{128} << 20;

/// From this size, a loan looks for the slot that came free last, which is still in the cache. That takes a cache miss
/// for each reader. Shorter slots go round in order, so that one look frees many, and a reader can tell which is next.
constexpr std::size_t least_size_kept_in_cache = std::size_t{256} << 10;

/// Garbage in a reader's page may lose its wake-up, and is found when the page is next read.
constexpr auto recheck_interval = 100ms;

constexpr const char* is_forked = "this process is a forked child, and the Publisher is its parent's";
constexpr const char* all_on_loan = "every slot is on loan; publish one, or raise PublisherOptions::slots";
constexpr const char* is_closed = "the Publisher has been closed";

void require(bool holds, const char* otherwise) {
  if (!holds) throw Error(Status::invalid_argument, otherwise);
}

Terms terms_of(const PublisherOptions& options) {
  static_assert(most_slots == 4096 && most_subscribers == 1024 && most_held == 64, "the messages below repeat these");
  require(options.size != 0, "give the longest frame as PublisherOptions::size, as in {.size = 1 << 20}");
  require(options.size <= max_frame, "PublisherOptions::size must be at most 1 TiB");
  require(options.slots - 1 < most_slots, "PublisherOptions::slots must be from 1 to 4096");
  require(options.max_subscribers - 1 < most_subscribers, "PublisherOptions::max_subscribers must be from 1 to 1024");
  require(options.max_held - 1 < most_held, "PublisherOptions::max_held must be from 1 to 64");
  require(options.datagram_rate >= 1000, "PublisherOptions::datagram_rate must be at least 1,000 bytes a second");
  // One more subscriber than may join, for a multicast group.
  const std::uint64_t wanted = std::uint64_t{options.max_subscribers + 1} * options.max_held;
  const std::uint64_t bytes = options.realtime ? most_real_time_spare_bytes : most_spare_bytes;
  const std::uint64_t affordable = std::max<std::uint64_t>(bytes / options.size, options.max_held);
  const std::uint64_t all = options.slots + 1 + std::min(wanted, affordable);
  return {.max_subscribers = static_cast<std::uint16_t>(options.max_subscribers),
          .topic = os::random_id(),
          .size = options.size,
          .slots = options.slots,
          .all_slots = static_cast<std::uint32_t>(std::min<std::uint64_t>(all, max_all_slots)),
          .max_held = options.max_held};
}

}  // namespace

FrameRing::FrameRing(const PublisherOptions& options)
    : Source({.waiting = options.waiting,
              .polls_per_check = 16,
              .reuses_descriptors = true,
              .is_real_time = options.realtime}),
      terms_(terms_of(options)),
      when_full_(options.when_full),
      slots_(std::make_shared<Slots>(terms_.size, terms_.slots, terms_.all_slots, options.memory)),
      directory_memory_(Directory::size_for(terms_.slots, slots_->is_host_memory() ? 0 : terms_.all_slots)),
      directory_(directory_memory_.data(), terms_.slots),
      room_(terms_.slots),
      free_(terms_.slots),
      pins_(terms_.all_slots) {
  directory_memory_.open(Directory::size_for(terms_.slots, slots_->is_host_memory() ? 0 : terms_.all_slots));
  reserve_pages(free_spares_, terms_.all_slots);
  reserve_pages(retired_, terms_.all_slots);
  if (!slots_->is_host_memory()) {
    list_slots(terms_.topic, slots_);
    // The directory has no way to carry descriptors.
    const std::optional<Exported> first = Internals::region((*slots_)[0])->export_to_process();
    is_exported_ = first && first->files.empty();
  }
  for (std::uint32_t slot = 0; slot < terms_.slots; ++slot) export_slot(free_.push(slot));
  while (options.realtime && slots_->count() != terms_.all_slots) {
    export_slot(*free_spares_.insert(free_spares_.begin(), slots_->add()));
  }
}

void FrameRing::export_slot(std::uint32_t slot) {
  if (!is_exported_) return;
  std::optional<Exported> exported = Internals::region((*slots_)[slot])->export_to_process();
  if (!exported) throw Error(Status::failed, "the device's runtime cannot share another slot");
  directory_.handle(slot) = exported->handle;
  exports_.push_back(std::move(exported->allocation));
}

// Loans.

Loan FrameRing::loan(Timeout timeout) noexcept {
  Loan loan;
  const Guard guard(*this);
  bool is_answered = try_loan(loan);
  // Another thread may answer it, as it lets go of the lock.
  if (!is_answered && !wait_until(*this, timeout, [&] { return is_answered = is_answered || try_loan(loan); })) {
    loan.status_ = refuse(Status::timed_out, all_on_loan);
    const auto slowest = std::ranges::min_element(
        readers_, {}, [this](const auto& link) { return std::pair(!is_in_the_way(*link), link->cursor); });
    if (loans_ != terms_.slots && slowest != readers_.end()) blocker_ = *slowest;
  }
  return loan;
}

bool FrameRing::try_loan(Loan& loan) noexcept {
  if (is_inherited() || has_ended_) {
    loan.status_ = is_inherited() ? refuse(Status::failed, is_forked) : refuse(Status::closed, is_closed);
    return true;
  }
  const bool takes_latest = terms_.size >= least_size_kept_in_cache;
  if (room_ == 0 || free_.empty() || takes_latest) reclaim();
  if (room_ == 0) {
    if (when_full_ == WhenFull::wait) return false;
    loan.status_ = refuse(Status::busy, all_on_loan);
    return true;
  }
  try {
    loan.slot_ = free_.empty() ? take_spare() : takes_latest ? free_.pop_back() : free_.pop();
  } catch (const std::exception&) {
    loan.status_ = refuse(Status::failed,
                          "subscribers hold the free slots, and there is no memory for a spare one; free some, or "
                          "lower PublisherOptions::max_held");
    return true;
  }
  --room_;
  ++loans_;
  loan.ring_ = this;
  loan.block_ = &(*slots_)[loan.slot_];
  loan.status_ = Status::ok;
  return true;
}

std::uint32_t FrameRing::take_spare() {
  if (free_spares_.empty()) {
    const std::uint32_t slot = slots_->add();
    export_slot(slot);
    return slot;
  }
  const std::uint32_t slot = free_spares_.back();
  free_spares_.pop_back();
  return slot;
}

void FrameRing::free_slot(std::uint32_t slot) noexcept {
  slot < terms_.slots ? void(free_.push(slot)) : free_spares_.push_back(slot);
}

void FrameRing::give_back(std::uint32_t slot) noexcept {
  std::shared_ptr<Source> last_owner;
  const Guard guard(*this);
  if (is_inherited()) return;
  if (--loans_ == 0) last_owner = std::move(kept_for_loans_);
  ++room_;
  free_slot(slot);
}

Result FrameRing::publish(Loan& frame, std::size_t bytes, std::uint32_t note) noexcept {
  const bool is_complete = is_inherited() || await_pending_work(frame.block(), false);
  const Guard guard(*this);
  if (is_inherited()) return {refuse(Status::failed, is_forked)};
  if (!is_complete) return {refuse(Status::failed, "the work of the device's default stream has failed")};
  if (has_ended_) return {refuse(Status::closed, is_closed)};
  if (frame.ring_ != this) {
    return {refuse(Status::invalid_argument, frame ? "that Loan is another Publisher's"
                                                   : "that Loan has no slot: it failed, or has been published")};
  }
  if (bytes > terms_.size) return {refuse(Status::invalid_argument, "a frame was longer than PublisherOptions::size")};

  DirectoryEntry& entry = directory_.entry(head_);
  const std::uint32_t oldest = tail_ == head_ ? 0 : directory_.entry(tail_).slot.load(std::memory_order_relaxed);
  entry.length.store(bytes, std::memory_order_release);
  entry.slot.store(frame.slot_, std::memory_order_release);
  entry.note.store(note, std::memory_order_release);
  entry.likely_next_slot.store(free_.empty() ? oldest : free_.front(), std::memory_order_relaxed);
  entry.stamp.store(++head_, std::memory_order_release);
  directory_->head.store(head_);
  wake_readers();
  --loans_;
  frame.ring_ = nullptr;
  frame = {};
  return {Status::ok, Route::in_place, note, bytes};
}

void FrameRing::wake_readers() noexcept {
  Poller* poller = nullptr;
  std::uint32_t all_ways = 0;
  for (const auto& link : readers_) {
    std::atomic<std::uint32_t>& flag = link->page().awaits_frame;
    const std::uint32_t ways = flag.load() == 0 ? 0 : flag.exchange(0);
    all_ways |= ways;
    if ((ways & ReaderPage::on_socket) != 0)
      link->poller != nullptr ? void(poller = link->poller) : link->socket.wake();
  }
  if ((all_ways & ReaderPage::on_futex) != 0) {
    ++directory_->wake_ups;
    os::wake_all_on_word(directory_->wake_ups);
  }
  if (poller != nullptr) poller->wake();
}

Status FrameRing::refuse(Status status, const char* reason) noexcept {
  blocker_ = nullptr;
  reason_ = reason;
  return status;
}

std::string FrameRing::reason() {
  const Guard guard(*this);
  if (!blocker_) return reason_ != nullptr ? reason_ : explanation_;
  if (blocker_->is_paced) {
    return "frames come faster than they leave for " + blocker_->name +
           ", which has Keep::all; raise PublisherOptions::datagram_rate, or use WhenFull::skip";
  }
  const bool holds_all = blocker_->poller == nullptr && blocker_->held == terms_.slots;
  return blocker_->name + ", which has Keep::all, " +
         (holds_all ? "holds a sample of every slot; it must let some go"
                    : "is behind by all the slots; wait longer, raise PublisherOptions::slots") +
         ", or use WhenFull::skip";
}

void FrameRing::explain(std::string reason) noexcept {
  const Guard guard(*this);
  refuse(Status::failed, nullptr);
  explanation_ = std::move(reason);
}

void FrameRing::end(Status status) noexcept {
  const Guard guard(*this);
  if (std::exchange(has_ended_, true)) return;
  if (loans_ != 0) kept_for_loans_ = shared_from_this();
  directory_->end.store(status);
  wake_readers();
}

// Reclaiming.

void FrameRing::reclaim() noexcept {
  std::uint64_t wanted = read_cursors();
  if (when_full_ == WhenFull::skip && loans_ + (head_ - wanted) >= terms_.slots)
    wanted = std::min(head_, head_ + loans_ + 1 - terms_.slots);
  // The last frame stays, for those who want only the newest, and for late joiners.
  if (const std::uint64_t tail = head_ == 0 ? 0 : std::min(wanted, head_ - 1); tail > tail_) {
    for (; tail_ != tail; ++tail_) retired_.push_back(directory_.entry(tail_).slot.load(std::memory_order_relaxed));
    directory_->tail.store(tail_);
  }
  read_holds();
  std::uint64_t used = loans_ + (head_ - wanted);
  if (head_ != 0 && wanted == head_)
    used += pins_[directory_.entry(head_ - 1).slot.load(std::memory_order_relaxed)] == Pin::counted ? 1 : 0;
  std::erase_if(retired_, [&](std::uint32_t slot) {
    used += pins_[slot] == Pin::counted ? 1 : 0;
    if (pins_[slot] != Pin::none) return false;
    free_slot(slot);
    return true;
  });
  room_ = terms_.slots - static_cast<std::uint32_t>(std::min<std::uint64_t>(used, terms_.slots));
}

std::uint64_t FrameRing::read_cursors() noexcept {
  slowest_ = head_;
  for (const auto& link : readers_) {
    const std::uint64_t cursor = link->page().cursor.load() - terms_.topic;
    if (cursor < link->cursor || (cursor > head_ && cursor != ReaderPage::has_left)) {
      evict(*link);
      continue;
    }
    link->cursor = cursor;
    if (link->keep == Keep::all) slowest_ = std::min(slowest_, cursor);
  }
  forget_evicted();
  return std::max(slowest_, tail_);
}

void FrameRing::read_holds() noexcept {
  std::fill_n(pins_.begin(), slots_->count(), Pin::none);
  for (const auto& link : readers_) {
    ReaderPage& page = link->page();
    const Pin pin = link->is_waited_for ? Pin::counted : Pin::uncounted;
    link->held = 0;
    for (std::uint32_t index = std::min(page.holds_used.load(), link->max_held); index-- != 0;) {
      const std::uint32_t hold = page.holds(index).load();
      if (hold == 0) continue;
      ++link->held;
      hold > slots_->count() ? evict(*link) : void(pins_[hold - 1] = std::max(pins_[hold - 1], pin));
    }
  }
  forget_evicted();
}

// Readers.

Terms FrameRing::terms_for(Keep keep) const noexcept {
  Terms terms = terms_;
  terms.is_waited_for = keep == Keep::all && when_full_ == WhenFull::wait ? 1 : 0;
  if (terms.is_waited_for != 0) terms.max_held = terms.slots;
  return terms;
}

bool FrameRing::admit(std::shared_ptr<ReaderLink> link, bool from_last, Terms& terms) {
  const Guard guard(*this);
  read_cursors();
  read_holds();
  std::size_t subscribers = link->subscribers;
  std::uint64_t slots = terms_.slots + 1 + (link->is_waited_for ? 0 : link->max_held);
  for (const auto& other : readers_) {
    subscribers += other->has_left() || other->is_group ? 0 : 1;
    if (!other->is_waited_for || other->is_group) slots += other->has_left() ? other->held : other->max_held;
  }
  if (has_ended_ || subscribers > terms_.max_subscribers || slots > terms_.all_slots) {
    using enum Terms::Verdict;
    terms.verdict = has_ended_ ? ended : subscribers > terms_.max_subscribers ? too_many : no_spare_slots;
    return false;
  }
  terms.next = link->cursor = from_last && head_ != 0 ? head_ - 1 : head_;
  link->page().cursor.store(link->cursor + terms_.topic);
  readers_.push_back(std::move(link));
  return true;
}

void FrameRing::evict(ReaderLink& link) noexcept {
  link.is_evicted = true;
  link.page().is_evicted.store(1, std::memory_order_relaxed);
  link.socket = {};
  note_closing();
}

void FrameRing::forget_evicted() noexcept {
  std::erase_if(readers_, [](const auto& link) { return link->is_evicted; });
}

void FrameRing::remove(ReaderLink& link) noexcept {
  const Guard guard(*this);
  if (has_ended_ && link.poller == nullptr) return;  // It may go on reading, as nothing changes any more.
  evict(link);
  forget_evicted();
}

void FrameRing::set_subscribers(ReaderLink& link, std::size_t count) noexcept {
  const Guard guard(*this);
  link.subscribers = count;
}

Terms FrameRing::change_keep(ReaderLink& link, Keep keep) noexcept {
  const Guard guard(*this);
  read_cursors();
  Terms terms = terms_for(keep);
  link.keep = keep;
  link.is_waited_for = terms.is_waited_for != 0;
  terms.next = link.cursor = std::max(link.cursor, tail_);
  link.page().cursor.store(link.cursor + terms_.topic);
  room_ = 0;
  return terms;
}

std::size_t FrameRing::subscribers() noexcept {
  const Guard guard(*this);
  if (has_ended_ || is_inherited()) return 0;
  read_cursors();
  std::size_t count = 0;
  for (const auto& link : readers_) count += link->has_left() ? 0 : link->subscribers;
  return count;
}

bool FrameRing::has_mapped_readers() noexcept {
  const Guard guard(*this);
  return !is_inherited() && std::ranges::any_of(readers_, [](const auto& link) {
    return link->poller == nullptr && link->socket.drain();
  });
}

// Sleeping.

bool FrameRing::is_in_the_way(const ReaderLink& link) const noexcept {
  return link.is_waited_for && (link.held != 0 || (link.cursor == slowest_ && link.cursor != head_));
}

bool FrameRing::arm(os::PollSet& set) noexcept {
  if (has_ended_) return true;
  // A reader may get into the way, or out of it, before its flag is up. So this looks until it finds no new one.
  for (bool has_raised = true; has_raised;) {
    reclaim();
    has_raised = false;
    for (const auto& link : readers_) {
      if (link->is_armed || !is_in_the_way(*link)) continue;
      if (std::exchange(link->was_woken_by, false)) (void)link->socket.drain();
      link->page().publisher_awaits_room.store(1);
      link->is_armed = has_raised = true;
    }
  }
  bool is_idle = true;
  for (const auto& link : readers_) {
    if (!link->is_armed) continue;
    set.watch(link->socket.fd(), POLLIN);
    is_idle = is_idle && link->page().publisher_awaits_room.load() != 0;
  }
  if (!readers_.empty()) set.wake_by(os::deadline_after(recheck_interval));
  return is_idle;
}

void FrameRing::disarm() noexcept {
  for (const auto& link : readers_) {
    if (!std::exchange(link->is_armed, false) || link->page().publisher_awaits_room.exchange(0) != 0) continue;
    link->was_woken_by = link->poller == nullptr;
  }
}

void FrameRing::check(os::Time /*now*/, bool urgent) noexcept {
  if (!urgent) return;
  // Nothing here ever counts as a move, so this follows every sleep after which a loan still waits.
  std::array<pollfd, most_subscribers> sockets;  // NOLINT(*-member-init): only those that are filled are used.
  const std::size_t count = std::min(readers_.size(), sockets.size());
  for (std::size_t at = 0; at < count; ++at) sockets[at] = {readers_[at]->socket.fd(), POLLIN, 0};
  if (!os::poll_until(std::span(sockets).first(count), {})) return;
  for (std::size_t at = 0; at < count; ++at) {
    if (sockets[at].revents == 0) continue;
    readers_[at]->was_woken_by = false;
    if (!readers_[at]->socket.drain()) evict(*readers_[at]);
  }
  forget_evicted();
}

}  // namespace hetcomm::detail::topic
