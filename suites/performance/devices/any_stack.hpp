// A stack with its type erased, for the cases that have device memory. Beside a device's copy a virtual call is
// nothing, and this way the suites are compiled for such cases once, and a host's loops stay exactly as they are.
#pragma once

#include <memory>

#include "performance/stack.hpp"

namespace hetbench {

/// A MessageConnection whose payloads may be on a device. Its boxes are then host memory that stands for them, and the
/// first byte of each, the mark, travels with the message.
class AnyConnection {
 public:
  virtual ~AnyConnection() = default;
  virtual std::byte* outboxes() = 0;
  virtual std::byte* inboxes() = 0;
  [[nodiscard]] virtual bool lossy() const = 0;
  virtual void start_send(std::size_t slot) = 0;
  virtual void wait_send(std::size_t slot) = 0;
  virtual void post_recv(std::size_t slot) = 0;
  virtual void wait_recv(std::size_t slot) = 0;
  virtual bool wait_recv_for(std::size_t slot, nanoseconds patience) = 0;
  virtual void describe(Outcome& outcome) = 0;

  /// Outside the timing: an outbox goes to the device, and an inbox is fetched from it.
  virtual void store(std::size_t slot) = 0;
  virtual void load(std::size_t slot) = 0;
};

/// A OneSidedWindow whose `memory` may stand for a device's, in which case `meet` makes the two alike.
class AnyWindow {
 public:
  virtual ~AnyWindow() = default;
  virtual std::byte* memory(std::size_t target) = 0;
  virtual void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) = 0;
  virtual void flush() = 0;
  virtual void read(std::size_t offset, std::size_t size) = 0;
  virtual std::uint64_t fetch_add(std::size_t offset) = 0;
  virtual void meet() = 0;
  virtual void describe(Outcome& outcome) = 0;
};

class AnyStack {
 public:
  virtual ~AnyStack() = default;
  virtual std::unique_ptr<AnyConnection> open(const Layouts& layouts) = 0;
  virtual std::unique_ptr<AnyWindow> open(const Exposure& exposure) = 0;
};

/// Copies each payload out before `connection` sends it, and in after it has come, as the users of a host-only stack
/// do.
std::unique_ptr<AnyConnection> stage_by_hand(std::unique_ptr<AnyConnection> connection, const Site& site,
                                             const Layouts& layouts);

template <MessageConnection Connection>
class ErasedConnection final : public AnyConnection {
 public:
  ErasedConnection(auto& stack, const Layouts& layouts) : connection_(stack, layouts) {}
  std::byte* outboxes() override { return connection_.outboxes(); }
  std::byte* inboxes() override { return connection_.inboxes(); }
  [[nodiscard]] bool lossy() const override { return connection_.lossy(); }
  void start_send(std::size_t slot) override { connection_.start_send(slot); }
  void wait_send(std::size_t slot) override { connection_.wait_send(slot); }
  void post_recv(std::size_t slot) override { connection_.post_recv(slot); }
  void wait_recv(std::size_t slot) override { connection_.wait_recv(slot); }
  bool wait_recv_for(std::size_t slot, nanoseconds patience) override {
    return connection_.wait_recv_for(slot, patience);
  }
  void describe(Outcome& outcome) override { connection_.describe(outcome); }
  void store([[maybe_unused]] std::size_t slot) override {
    if constexpr (DeviceAware<Connection>) connection_.store(slot);
  }
  void load([[maybe_unused]] std::size_t slot) override {
    if constexpr (DeviceAware<Connection>) connection_.load(slot);
  }

 private:
  Connection connection_;
};

/// A stack that takes device memory itself has a `DeviceConnection`, which is DeviceAware, and a `DeviceWindow`.
template <class Stack>
class ErasedStack final : public AnyStack {
 public:
  static std::unique_ptr<AnyStack> make(const Site& site) { return std::make_unique<ErasedStack>(site); }
  explicit ErasedStack(const Site& site) : site_(site), stack_(site) {}

  std::unique_ptr<AnyConnection> open([[maybe_unused]] const Layouts& layouts) override {
    if constexpr (requires { typename Stack::DeviceConnection; }) {
      return std::make_unique<ErasedConnection<typename Stack::DeviceConnection>>(stack_, layouts);
    } else if constexpr (MessageStack<Stack>) {
      return stage_by_hand(std::make_unique<ErasedConnection<typename Stack::Connection>>(stack_, layouts), site_,
                           layouts);
    } else {
      throw Unsupported("it has only one-sided operations");
    }
  }

  std::unique_ptr<AnyWindow> open([[maybe_unused]] const Exposure& exposure) override {
    if constexpr (requires { typename Stack::DeviceWindow; }) {
      return std::make_unique<typename Stack::DeviceWindow>(stack_, exposure);
    } else {
      throw Unsupported("it has no one-sided access to device memory");
    }
  }

 private:
  const Site& site_;
  Stack stack_;
};

using MakeStack = std::unique_ptr<AnyStack> (*)(const Site& site);

/// Runs the slice's suite, whose memory is not plain host memory.
Outcome run_on_device(const Site& site, MakeStack make);

/// The floor of such a slice: the runtime's own copy between the two kinds of memory, all on rank 0.
Outcome run_raw_copies(const Site& site);

}  // namespace hetbench
