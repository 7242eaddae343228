// A user's class as a MessageConnection. Whatever can be decided at compile time is, so the loops pay nothing for it.
#pragma once

#include <sched.h>

#include <cstring>
#include <hetbench/detail/abilities.hpp>
#include <hetbench/detail/open_side.hpp>

#include "contenders/posix.hpp"
#include "contenders/waiting.hpp"

namespace hetbench::detail {

template <class T>
class AdaptedConnection {
 public:
  static constexpr bool always_claims = Loans<T> && !Sends<T> && !StartsSends<T>;
  static constexpr bool has_requests = StartsSends<T>;

  AdaptedConnection(const StackBase& stack, const Layouts& layouts)
      : site_(stack.site), out_{layouts.out}, in_{layouts.in}, side_(open_side(site_, layouts)), own_(side_) {
    allocate(out_);
    allocate(in_);
  }
  AdaptedConnection(const AdaptedConnection&) = delete;
  AdaptedConnection& operator=(const AdaptedConnection&) = delete;
  ~AdaptedConnection() { meet_before_closing(site_); }

  std::byte* outboxes() { return out_.base; }
  std::byte* inboxes() { return in_.base; }
  [[nodiscard]] static constexpr bool lossy() { return Unreliable<T>; }

  [[gnu::always_inline]] void start_send(std::size_t slot) {
    if constexpr (Loans<T>) {
      if (always_claims || fills_loans_) return send_copy(slot);
    }
    if constexpr (StartsSends<T>) {
      own_.start_send(ConstBytes(out_.at(slot)));
    } else if constexpr (Sends<T>) {
      own_.send(ConstBytes(out_.at(slot)));
    }
  }
  [[gnu::always_inline]] void wait_send(std::size_t /*slot*/) {
    if constexpr (StartsSends<T>) {
      if (!Loans<T> || !fills_loans_) own_.wait_send();
    }
  }

  [[gnu::always_inline]] Bytes claim(std::size_t slot)
    requires Loans<T>
  {
    claimed_slot_ = slot;
    return fills_loans_ ? loan() : out_.at(slot);
  }
  [[gnu::always_inline]] void send_claimed()
    requires Loans<T>
  {
    if (!fills_loans_) return send_copy(claimed_slot_);
    own_.send_loan();
  }

  [[gnu::always_inline]] void post_recv([[maybe_unused]] std::size_t slot) {
    if constexpr (requires { own_.post_receive(Bytes()); }) own_.post_receive(in_.at(slot));
  }
  [[gnu::always_inline]] void wait_recv(std::size_t slot) { wait_recv_for(slot, no_limit); }

  [[gnu::always_inline]] bool wait_recv_for(std::size_t slot, nanoseconds limit) {
    if constexpr (CanPoll<T>) {
      if (limit == nanoseconds(0)) return poll(slot);
      if (wait_ == Wait::sleep && can_block_for(limit)) return block(slot, limit);
      bool came = false;
      const auto sleep = [&](nanoseconds longest) {
        if (can_block_for(longest)) {
          came = block(slot, longest);
        } else {
          sched_yield();
        }
      };
      return await(wait_, limit, [&] { return came || poll(slot); }, sleep);
    } else {
      return block(slot, limit);
    }
  }

  [[nodiscard]] ConstBytes received() const
    requires ShowsMessages<T>
  {
    return received_;
  }

  void describe(Outcome& outcome) const {
    outcome.transport = site_.transport;
    if (fills_loans_ && !CopiesLoans<T>) outcome.route = "in_place";
    if (!CanPoll<T> && wait_ != Wait::sleep) {
      outcome.warnings.emplace_back("this stack does not poll, so it waits in its own way");
    }
    if (!can_block_for(no_limit) && wait_ != Wait::spin) {
      outcome.warnings.emplace_back("this stack cannot sleep, so it polls and yields");
    }
  }

 private:
  /// The buffers of one direction.
  struct Boxes {
    [[nodiscard]] Bytes at(std::size_t slot) const { return {base + slot * stride, layout.size}; }
    Layout layout;
    std::size_t stride = layout.stride();
    std::byte* base = nullptr;
    Allocation memory{};
  };

  void allocate(Boxes& boxes) {
    const std::size_t bytes = boxes.layout.bytes();
    if constexpr (requires { own_.allocate(bytes); }) {
      if (!on_heap_) {
        boxes.base = checked_size("allocate", Bytes(own_.allocate(bytes)), bytes).data();
        return;
      }
    }
    boxes.memory = on_heap_ ? heap_memory(bytes) : private_memory(bytes);
    boxes.base = boxes.memory.get();
  }

  static Bytes checked_size(const char* call, Bytes given, std::size_t wanted) {
    if (given.size() < wanted) [[unlikely]] {
      throw std::runtime_error(std::string(call) + " gave " + std::to_string(given.size()) + " B of the " +
                               std::to_string(wanted) + " that were asked for");
    }
    return given.first(wanted);
  }

  [[gnu::always_inline]] Bytes loan() { return checked_size("loan", own_.loan(out_.layout.size), out_.layout.size); }

  [[gnu::always_inline]] void send_copy(std::size_t slot) {
    std::memcpy(loan().data(), out_.at(slot).data(), out_.layout.size);
    own_.send_loan();
  }

  static constexpr bool can_block_for(nanoseconds limit) { return CanWaitFor<T> || (CanWait<T> && limit == no_limit); }

  [[gnu::always_inline]] bool poll(std::size_t slot) {
    if constexpr (ShowsMessages<T>) {
      return accept(slot, own_.try_receive());
    } else {
      return own_.try_receive(in_.at(slot));
    }
  }

  [[gnu::always_inline]] bool block(std::size_t slot, nanoseconds limit) {
    if constexpr (CanWait<T>) {
      if (limit == no_limit) return block_until_it_comes(slot);
    }
    if constexpr (CanWaitFor<T>) {
      if (limit != no_limit) return block_for(slot, limit);
      // A library that adds the longest duration to the present time would overflow.
      while (!block_for(slot, std::chrono::seconds(1))) {
      }
      return true;
    }
    throw std::logic_error("this suite needs try_receive or receive_for");
  }

  [[gnu::always_inline]] bool block_until_it_comes(std::size_t slot) {
    if constexpr (ShowsMessages<T>) {
      if (!accept(slot, own_.receive())) throw_wrong_size(0);
    } else {
      own_.receive(in_.at(slot));
    }
    return true;
  }

  [[gnu::always_inline]] bool block_for(std::size_t slot, nanoseconds limit) {
    if constexpr (ShowsMessages<T>) {
      return accept(slot, own_.receive_for(limit));
    } else {
      return own_.receive_for(in_.at(slot), limit);
    }
  }

  /// False if `message` is empty, which means that none has come.
  [[gnu::always_inline]] bool accept(std::size_t slot, ConstBytes message) {
    if (message.empty()) return false;
    if (message.size() != in_.layout.size) throw_wrong_size(message.size());
    received_ = message;
    if (on_heap_) {
      std::memcpy(in_.at(slot).data(), message.data(), message.size());
      received_ = in_.at(slot);
    }
    return true;
  }

  [[noreturn, gnu::cold]] void throw_wrong_size(std::size_t size) const {
    throw std::runtime_error("wrong data: a message of " + std::to_string(in_.layout.size) + " B arrived with " +
                             std::to_string(size));
  }

  const Site& site_;
  Wait wait_ = site_.wait;
  /// With `--memory heap`, a message starts and ends in the caller's own memory, whatever the library prefers.
  bool on_heap_ = site_.slice.memory == "heap";
  /// Whether messages are written straight into loans. If nobody touches the payload of a loan that the receiver then
  /// reads in place, no byte moves at all. Only `handoff` means to measure that, so elsewhere the payload is copied in.
  bool fills_loans_ = Loans<T> && (site_.slice.suite == "handoff" ||
                                   (always_claims && !on_heap_ && (site_.slice.touch || CopiesLoans<T>)));
  Boxes out_, in_;  ///< Before `own_`, which may have receives posted in them until it is destroyed.
  std::size_t claimed_slot_ = 0;
  ConstBytes received_;
  Side side_;
  T own_;
};

}  // namespace hetbench::detail
