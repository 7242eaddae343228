// One libfabric endpoint, in a domain of its own so that it needs no locks, and its one peer.
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "memory/region.hpp"
#include "os/poll.hpp"
#include "transport/ofi/provider.hpp"
#include "transport/ofi/shm_guard.hpp"

namespace hetcomm::detail::ofi {

/// The context of one posted operation. It must stay in place until that completes or the port is shut.
struct Work {
  fi_context2 providers_own{};
  std::size_t length = 0;  ///< Of what was received.
  bool pending = false;    ///< A reliable operation that fails stays pending, and breaks the port.
  bool is_receive = false;
};

/// An endpoint's address in its provider's format. Room past the end is zero.
using PortName = std::array<char, 96>;
static_assert(sizeof(PortName) > FI_NAME_MAX);

using Keys = std::shared_ptr<fid_mr>;

class Port {
 public:
  /// The most operations that its users, all together, may have pending.
  static constexpr std::size_t max_pending = 1024;

  /// A port that `sleeps` gets a descriptor to wait on, which costs its provider time on every completion.
  Port(Provider provider, bool sleeps);
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  [[nodiscard]] const Provider& provider() const noexcept { return provider_; }
  [[nodiscard]] fid_ep* endpoint() const noexcept { return endpoint_; }
  [[nodiscard]] fi_addr_t peer() const noexcept { return peer_; }

  [[nodiscard]] const PortName& name() const noexcept { return name_; }
  /// Throws Error.
  void meet(PortName peer);
  /// The peer has reached this port, so nobody need find it by its name again.
  void was_reached() const noexcept;

  /// Registers memory. Throws Error.
  [[nodiscard]] Keys enroll(std::span<std::byte> bytes, std::uint64_t access) const;
  /// The same for device memory. Null if the provider cannot reach it.
  [[nodiscard]] Keys enroll(const AdapterView& view, std::size_t size, std::uint64_t access) const;

  /// Each makes a posting `call`. False means "try again after `poll`", unless the port is now broken.
  bool inject(auto call) noexcept { return post(nullptr, call); }
  bool transmit(Work& work, auto call) noexcept {
    work.is_receive = false;
    return work.pending = post(&work, call);
  }
  bool receive(Work& work, auto call) noexcept {
    work.is_receive = true;
    return work.pending = post(&work, call);
  }

  /// Lets the provider advance, and marks the work that has completed. True if any has.
  bool poll() noexcept {
    stalled_ = false;
    if (!lock_) return take_completions();
    if (!lock_->is_poll_due() || !lock_->try_lock()) return false;
    // Taking the lock again, only to find nothing, would hold up the peer's answer.
    const bool found = take_completions();
    lock_->set_poll_due_here(found && take_completions());
    lock_->unlock();
    return found;
  }

  [[nodiscard]] bool broken() const noexcept { return broken_; }
  /// Null unless the provider is shm.
  [[nodiscard]] const ShmLock* shm_lock() const noexcept { return lock_ ? &*lock_ : nullptr; }
  [[nodiscard]] bool is_stalled() const noexcept { return stalled_; }

  /// As `Channel::arm`. Where no event will come, the sleep is a nap that grows with the time spent `idle`.
  bool arm(os::PollSet& set, os::Time now, os::Clock::duration idle) noexcept;

  /// For the tcp provider, which crashes in libfabric 1.17 if it is shut in the middle of a long arrival. It copes with
  /// the end of its socket, so this makes it see that first. The memory of that arrival must still be there.
  void cut_connection() noexcept;
  /// Makes the provider let go of all memory. Nothing may be posted or polled afterwards.
  void shut() noexcept;

 private:
  struct Objects;
  struct Enrolled {
    std::span<std::byte> bytes;
    std::weak_ptr<fid_mr> registration;
  };

  void complete(void* context, std::size_t length) noexcept {
    if (auto* const work = static_cast<Work*>(context)) {
      work->length = length;
      work->pending = false;
      if (lock_ && !work->is_receive) lock_->end_transfer();
    }
  }
  bool took(ssize_t result) noexcept {
    if (result == 0) [[likely]] {
      return true;
    }
    (result == -FI_EAGAIN || !provider_.reliable() ? stalled_ : broken_) = true;
    return false;
  }
  template <class Call>
  bool post(Work* work, Call call) noexcept {
    if (!lock_) return took(call());
    if (!lock_->try_lock()) return took(-FI_EAGAIN);
    const bool taken = took(call());
    // A receive may match a message that has come already, and even a refused send may have introduced this side.
    const bool is_receive = work != nullptr && work->is_receive;
    is_receive ? lock_->set_poll_due_here(true) : lock_->set_poll_due_there();
    if (taken && work != nullptr && !is_receive) lock_->begin_transfer();
    lock_->unlock();
    return taken;
  }
  bool take_completions() noexcept {
    std::array<fi_cq_msg_entry, 16> entries;
    const ssize_t count = ::fi_cq_read(queue_, entries.data(), entries.size());
    if (count <= 0) return count != -FI_EAGAIN && take_error(count);
    for (const fi_cq_msg_entry& entry : std::span(entries).first(static_cast<std::size_t>(count))) {
      complete(entry.op_context, entry.len);
    }
    return true;
  }
  bool take_error(ssize_t result) noexcept;
  [[nodiscard]] Keys covering(std::span<std::byte> bytes) const;
  [[nodiscard]] std::uint64_t choose_key() const;
  [[nodiscard]] Keys adopt(fid_mr* registered) const;
  void open_queue(bool sleeps);
  void open_endpoint();

  Provider provider_;
  std::shared_ptr<Objects> objects_;
  std::shared_ptr<Objects> neighbour_;
  std::optional<ShmLock> lock_;
  mutable std::vector<Enrolled> enrolled_;
  mutable std::vector<std::weak_ptr<Fid<fid_mr>>> bound_;  // To the endpoint, with FI_MR_ENDPOINT.
  fid_ep* endpoint_ = nullptr;
  fid_cq* queue_ = nullptr;
  fi_addr_t peer_ = FI_ADDR_UNSPEC;
  int wait_fd_ = -1;
  bool stalled_ = false;  // The provider has put something off since the last poll, and no event tells until when.
  bool broken_ = false;
  PortName name_{};
  PortName peer_name_{};
};

}  // namespace hetcomm::detail::ofi
