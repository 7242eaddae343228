#pragma once

#include <hetcomm/poller.hpp>

#include "base/ring.hpp"
#include "engine/source.hpp"
#include "topic/slots.hpp"
#include "topic/wake_socket.hpp"

namespace hetcomm::detail::topic {

/// The publisher's record of one reader. Until it is admitted, it is its maker's; then the ring's lock guards it.
struct ReaderLink {
  std::shared_ptr<os::SharedMemory> memory;  ///< Holds the page.
  WakeSocket socket;                         ///< To a subscriber that reads in place.
  Poller* poller = nullptr;                  ///< Or this, of the server that forwards its frames.
  Keep keep = Keep::all;
  bool is_waited_for = false;
  std::uint32_t max_held = 0;
  bool is_group = false;
  bool is_paced = false;        ///< Its frames leave at `datagram_rate`.
  std::string name;             ///< For messages.
  std::size_t subscribers = 1;  ///< How many it stands for.

  std::uint64_t cursor = 0;  ///< As it was last read. It never goes back.
  std::uint32_t held = 0;    ///< The same.
  bool is_armed = false;
  bool was_woken_by = false;
  bool is_evicted = false;

  [[nodiscard]] ReaderPage& page() const noexcept { return *reinterpret_cast<ReaderPage*>(memory->bytes().data()); }
  [[nodiscard]] bool has_left() const noexcept { return cursor == ReaderPage::has_left; }
};

/// The publisher's half of layout.hpp: which slot is whose. Its calls take the lock themselves.
///
/// `slots` is a budget, for loans and for the frames that a reader is waited for, or would miss. Other frames that
/// cannot be overwritten do not count: the last, and those in the hands of readers that are never waited for. If they
/// leave no slot free, a spare one is allocated. Each such reader is admitted only if there can be enough of those.
class FrameRing final : public Source {
 public:
  /// Throws Error.
  explicit FrameRing(const PublisherOptions& options);

  Loan loan(Timeout timeout) noexcept;
  Result publish(Loan& frame, std::size_t bytes, std::uint32_t note) noexcept;
  void give_back(std::uint32_t slot) noexcept;

  /// Stores `closed` or `disconnected` for the readers, unless it has ended before.
  void end(Status status) noexcept;

  /// Those of a subscriber that keeps this, whatever way it reads.
  [[nodiscard]] Terms terms_for(Keep keep) const noexcept;
  /// Sets `terms.next`; or `terms.verdict`, and says false, if there is no room for it.
  bool admit(std::shared_ptr<ReaderLink> link, bool from_last, Terms& terms);
  /// Frees what it holds.
  void remove(ReaderLink& link) noexcept;
  void set_subscribers(ReaderLink& link, std::size_t count) noexcept;
  /// For a group's forwarder that holds no frame. Returns its new terms.
  Terms change_keep(ReaderLink& link, Keep keep) noexcept;
  /// For a forwarder whose reader says that the publisher must be woken. Releasing the lock is what serves a sleeper.
  void wake() noexcept { const Guard guard(*this); }

  [[nodiscard]] std::size_t subscribers() noexcept;
  /// Whether any process still reads in place.
  [[nodiscard]] bool has_mapped_readers() noexcept;
  [[nodiscard]] std::string reason();
  /// Makes this the reason.
  void explain(std::string reason) noexcept;

  // These need no lock.
  [[nodiscard]] bool is_inherited() const noexcept { return self_ != nullptr; }
  [[nodiscard]] const Slots& slots() const noexcept { return *slots_; }
  [[nodiscard]] Directory directory() const noexcept { return directory_; }
  [[nodiscard]] int directory_file() const noexcept { return directory_memory_.file(); }
  /// Whether other processes can open the slots, which are on a device.
  [[nodiscard]] bool is_exported() const noexcept { return is_exported_; }

  bool poll() noexcept override { return false; }
  void check(os::Time now, bool urgent) noexcept override;

 private:
  /// Who holds a slot.
  enum class Pin : std::uint8_t { none, uncounted, counted };

  bool arm(os::PollSet& set) noexcept override;
  void disarm() noexcept override;

  /// False if the loan must wait. Otherwise it has a slot, or a status.
  bool try_loan(Loan& loan) noexcept;
  std::uint32_t take_spare();
  void free_slot(std::uint32_t slot) noexcept;
  void export_slot(std::uint32_t slot);
  Status refuse(Status status, const char* reason) noexcept;

  /// Looks at every reader's page, retires the frames that are no longer wanted, and frees the slots that nobody holds.
  void reclaim() noexcept;
  /// The first frame that some reader with `Keep::all` has yet to take.
  std::uint64_t read_cursors() noexcept;
  void read_holds() noexcept;
  [[nodiscard]] bool is_in_the_way(const ReaderLink& link) const noexcept;
  void evict(ReaderLink& link) noexcept;
  void forget_evicted() noexcept;
  void wake_readers() noexcept;

  const Terms terms_;
  const WhenFull when_full_;
  const std::shared_ptr<Slots> slots_;
  os::SealedMemory directory_memory_;
  const Directory directory_;
  bool is_exported_ = false;
  std::vector<std::shared_ptr<const void>> exports_;

  std::uint64_t head_ = 0;
  std::uint64_t tail_ = 0;
  std::uint64_t slowest_ = 0;  // What `read_cursors` last said.
  std::uint32_t loans_ = 0;
  std::uint32_t room_;  // In the budget. There may be more since the last `reclaim`.
  bool has_ended_ = false;
  Ring<std::uint32_t> free_;  // In the order in which they came free.
  std::vector<std::uint32_t> free_spares_;
  std::vector<std::uint32_t> retired_;  // Those that were still held.
  std::vector<Pin> pins_;               // By slot.
  std::vector<std::shared_ptr<ReaderLink>> readers_;
  // The reason is the first of these that is set. A loan that times out must not allocate.
  std::shared_ptr<const ReaderLink> blocker_;
  const char* reason_ = nullptr;
  std::string explanation_;

  // From the end on. If each loan shared ownership, counting that would take a good part of a short frame's time.
  std::shared_ptr<Source> kept_for_loans_;
  std::shared_ptr<Source> self_;  // A child's copy holds itself, and so is never destroyed.
  os::ForkHook fork_hook_{[this] { self_ = weak_from_this().lock(); }};
};

}  // namespace hetcomm::detail::topic
