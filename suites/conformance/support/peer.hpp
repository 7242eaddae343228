// The other side of a check: a second process wherever the transport crosses processes, and otherwise a thread.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <type_traits>

#include <hetcomm/hetcomm.hpp>

#include "support/catalog.hpp"
#include "support/process.hpp"

namespace hetcomm::conformance {

/// Each side's handle on the other.
class Side : public Line {
 public:
  using Line::Line;

  /// Listens on a fresh address, tells it to the other side, and accepts.
  [[nodiscard]] Endpoint accept(const Options& chosen = options()) const;
  /// Hears an address from the other side, and connects to it.
  [[nodiscard]] Endpoint connect(const Options& chosen = options()) const;
};

using Role = void (*)(Side& other);

/// Numbers the roles as the program starts, so that a number means the same in every process that runs it.
std::size_t add_role(Role role);
template <class Lambda>
inline const std::size_t role_number = add_role(Lambda{});

/// Runs a lambda without captures as the other side. Its failures are the check's. Destruction waits for it.
class Peer : public Side {
 public:
  enum class Home : std::uint8_t { thread, this_host, any_host };

  template <class Lambda>
    requires std::is_convertible_v<Lambda, Role>
  explicit Peer(Lambda /*role*/, Home home = current().transport->reach == threads ? Home::thread : Home::any_host) {
    start(role_number<Lambda>, home);
  }
  ~Peer();

  /// Waits for the end, and throws Failure if its process did not succeed.
  void join();

  /// Only for a peer in its own process.
  [[nodiscard]] Child& process() { return *process_; }
  /// SIGKILL, which must be what it dies of.
  void kill();

 private:
  void start(std::size_t role, Home home);

  std::unique_ptr<Child> process_;
  std::thread thread_;
};

/// The whole life of a peer process, which inherits its line as this descriptor.
inline constexpr int peer_descriptor = 3;
void play_role(std::size_t role);

/// The two halves of `in_own_process`.
void run_and_report(const Side& parent, void (*body)());
void await_report(Peer& child);

/// Runs a lambda without captures in a new process, which it may change for good. NotAvailable passes through.
template <class Lambda>
void in_own_process(Lambda /*body*/) {
  Peer child([](Side& parent) { run_and_report(parent, Lambda{}); }, Peer::Home::this_host);
  await_report(child);
}

/// A second thread on this side. Its failures are the check's. Destruction waits for it.
[[nodiscard]] std::jthread in_background(std::function<void()> body);

/// An address of the current transport on which nobody listens.
[[nodiscard]] std::string fresh_address();

/// Both ends of a connection in this process.
struct Pair {
  Endpoint accepted;
  Endpoint connected;
};
[[nodiscard]] Pair make_pair(Listener& listener, const Options& connecting = options());
[[nodiscard]] Pair make_pair(const Options& chosen = options());

}  // namespace hetcomm::conformance
