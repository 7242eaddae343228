#include "support/peer.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <vector>

#include "support/far_host.hpp"

namespace hetcomm::conformance {
namespace {

std::vector<Role>& roles() {
  static std::vector<Role> all;
  return all;
}

std::string describe(int status) {
  if (WIFSIGNALED(status)) return std::string("the peer process died: ") + ::strsignal(WTERMSIG(status));
  return "the peer process exited with status " + std::to_string(WEXITSTATUS(status));
}

}  // namespace

Endpoint Side::accept(const Options& chosen) const {
  Listener listener(fresh_address(), chosen);
  tell(listener.address());
  return listener.accept(patience);
}

Endpoint Side::connect(const Options& chosen) const { return hetcomm::connect(hear(), chosen, patience); }

std::size_t add_role(Role role) {
  roles().push_back(role);
  return roles().size() - 1;
}

void play_role(std::size_t role) {
  system_call(::fcntl(peer_descriptor, F_SETFD, FD_CLOEXEC));
  Side parent{Descriptor(peer_descriptor)};
  plays_peer() = true;
  roles().at(role)(parent);
}

void Peer::start(std::size_t role, Home home) {
  Descriptor far_end = open_pair();
  if (home != Home::thread) {
    std::vector<std::string> arguments{"--run=" + current().name, "--role=" + std::to_string(role),
                                       "--seed=" + std::to_string(settings().seed)};
    if (settings().need_tools) arguments.emplace_back("--need-tools");
    if (home == Home::any_host && has_far_host()) {
      process_ = start_far_child(arguments, peer_descriptor, *this);
    } else {
      arguments.insert(arguments.begin(), peer_program());
      process_ = std::make_unique<Process>(arguments, far_end, std::vector{peer_descriptor});
    }
    return;
  }
  thread_ = std::thread([role, line = std::move(far_end)]() mutable {
    Side parent(std::move(line));
    plays_peer() = true;
    record_failures([&] { roles().at(role)(parent); });
  });
}

Peer::~Peer() {
  end_writing();  // Frees a peer that waits for a signal which a failed check will never give.
  // Only if stopped: SIGCONT would discard the stop by which LeakSanitizer halts a peer as it exits, and so hang it.
  if (process_ && process_->is_stopped()) process_->send_signal(SIGCONT);
  record_failures([this] { join(); });
}

void Peer::join() {
  if (thread_.joinable()) thread_.join();
  if (!process_) return;
  const int status = process_->wait();
  process_.reset();
  if (status != 0) throw Failure(describe(status));
}

void Peer::kill() {
  process().send_signal(SIGKILL);
  const int status = process().wait();
  process_.reset();
  if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) throw Failure("before its kill, " + describe(status));
}

void run_and_report(const Side& parent, void (*body)()) {
  forget_far_host();
  try {
    body();
    parent.signal();
  } catch (const NotAvailable& reason) {
    parent.tell(reason.what());
  }
}

void await_report(Peer& child) {
  const std::string reason = child.hear();
  child.join();
  if (!reason.empty()) throw NotAvailable(reason);
}

std::jthread in_background(std::function<void()> body) {
  return std::jthread([body = std::move(body)] { record_failures(body); });
}

std::string fresh_address() {
  static std::atomic<unsigned> count;
  std::string address = current().transport->address;
  constexpr std::string_view loopback = "127.0.0.1";
  if (const std::size_t host = address.find(loopback); host != std::string::npos) {
    address.replace(host, loopback.size(), own_host());
  }
  if (const std::size_t star = address.find('*'); star != std::string::npos) {
    address.replace(star, 1, "conformance-" + std::to_string(::getpid()) + "-" + std::to_string(count++));
  }
  return address;
}

Pair make_pair(Listener& listener, const Options& connecting) {
  Pair pair;
  const std::string address = listener.address();
  std::jthread connector = in_background([&] { pair.connected = connect(address, connecting, patience); });
  pair.accepted = listener.accept(patience);
  connector.join();
  return pair;
}

Pair make_pair(const Options& chosen) {
  Listener listener(fresh_address(), chosen);
  return make_pair(listener, chosen);
}

}  // namespace hetcomm::conformance
