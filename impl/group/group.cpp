// Every pair of ranks has an endpoint for the application. Collectives go through rank 0 on endpoints of their own, so
// that they never take a message that the application sent.
#include <algorithm>
#include <optional>
#include <random>
#include <utility>

#include <hetcomm/group.hpp>

#include "group/addresses.hpp"
#include "os/poll.hpp"

namespace hetcomm {
namespace {

/// The note of the empty message with which a rank says who it is, and what the endpoint is for.
struct Caller {
  static constexpr std::uint32_t collective_bit = 1U << 31;
  std::size_t rank;
  bool collective;

  [[nodiscard]] std::uint32_t note() const {
    return static_cast<std::uint32_t>(rank) | (collective ? collective_bit : 0);
  }
  static Caller from(std::uint32_t note) { return {note & ~collective_bit, (note & collective_bit) != 0}; }
};

void expect_ok(const Result& result, const std::string& doing) {
  if (!result) throw Error(result.status, "cannot " + doing + ": " + std::string(to_string(result.status)));
}

}  // namespace

struct Group::State {
  std::size_t rank = 0;
  std::vector<Endpoint> peers;        // The entry for this rank leads to `reflection`.
  std::vector<Endpoint> collectives;  // Rank 0 has one to each other rank, and those have one to rank 0.
  Endpoint reflection;                // Exposes this rank's buffers to itself.
  std::size_t barrier_step = 0;
  Status own_loss = Status::ok;  // How a write of this rank was lost before the present barrier.
  bool any_loss = false;         // Whether one of any rank was. It travels as the note of the barrier's messages.

  void connect_to_self(const Options& options, os::Time deadline) {
    Listener listener("thread://group-" + std::to_string(std::random_device()()) + "-" + std::to_string(rank), options);
    Connector connector(listener.address(), options, os::time_left(deadline));
    std::optional<Endpoint> connected;
    // Each side has always just been given what it was waiting for, so this takes only a few turns.
    while (!(connected = connector.try_connect())) {
      if (std::optional<Endpoint> accepted = listener.try_accept()) reflection = std::move(*accepted);
    }
    peers[rank] = std::move(*connected);
  }

  Endpoint call(const std::string& address, bool collective, const Options& options, os::Time deadline) const {
    Endpoint endpoint = connect(address, options, os::time_left(deadline));
    expect_ok(endpoint.send({}, os::time_left(deadline), Caller{rank, collective}.note()),
              "greet the rank at " + address);
    return endpoint;
  }

  void answer_calls(Listener& listener, os::Time deadline) {
    const std::size_t later_ranks = peers.size() - rank - 1;
    for (std::size_t left = rank == 0 ? 2 * later_ranks : later_ranks; left > 0; --left) {
      Endpoint endpoint = listener.accept(os::time_left(deadline));
      const Result greeting = endpoint.recv({}, os::time_left(deadline));
      expect_ok(greeting, "hear which rank has connected");
      const Caller caller = Caller::from(greeting.note);
      std::vector<Endpoint>& list = caller.collective ? collectives : peers;
      if (caller.rank <= rank || caller.rank >= list.size() || !list[caller.rank].capabilities().transport.empty()) {
        throw Error(Status::invalid_argument, "rank " + std::to_string(rank) + " did not expect a call from rank " +
                                                  std::to_string(caller.rank) +
                                                  "; give each process its own rank, and all the same addresses");
      }
      list[caller.rank] = std::move(endpoint);
    }
  }

  /// Rank 0 hears from every other rank, then answers each. Returns the outcome of step `step` of that.
  Result barrier_message(std::size_t step, Timeout timeout) {
    const std::size_t others = peers.size() - 1;
    Endpoint& endpoint = collectives[rank != 0 ? 0 : 1 + step % others];
    if (rank != 0 ? step == 0 : step >= others) return endpoint.send({}, timeout, any_loss ? 1 : 0);
    const Result heard = endpoint.recv({}, timeout);
    any_loss = any_loss || (heard && heard.note != 0);
    return heard;
  }

  /// False if the time ran out.
  bool flush(os::Time deadline) {
    // All are asked before any is waited for.
    for (std::size_t step = 0; step < 2 * peers.size(); ++step) {
      Endpoint& peer = peers[step % peers.size()];
      const bool waits = step >= peers.size();
      const Status status = peer.flush(waits ? os::time_left(deadline) : std::chrono::seconds(0));
      if (status == Status::timed_out && waits) return false;
      if (status == Status::timed_out) continue;
      // The application may close an endpoint that it has finished with.
      if (status == Status::ok || (status == Status::closed && !peer.stats().writes_lost)) continue;
      if (own_loss == Status::ok) own_loss = status;
      any_loss = true;
    }
    return true;
  }

  /// Entry i of `mine` is for rank i. Entry i of the result is from rank i.
  std::vector<Token> exchange(std::vector<Token> mine, os::Time deadline) {
    const auto receive = [&](Endpoint& endpoint, std::vector<Token>& tokens) {
      const Result result = endpoint.recv(tokens, os::time_left(deadline));
      expect_ok(result, "allocate in the group");
      if (result.bytes != tokens.size() * sizeof(Token)) {
        throw Error(Status::invalid_argument, "the ranks did not make the same collective calls in the same order");
      }
    };
    if (rank != 0) {
      expect_ok(collectives[0].send(mine, os::time_left(deadline)), "allocate in the group");
      receive(collectives[0], mine);
      return mine;
    }
    std::vector<std::vector<Token>> table(peers.size(), mine);
    for (std::size_t from = 1; from < table.size(); ++from) receive(collectives[from], table[from]);
    for (std::size_t to = table.size(); to-- > 0;) {
      std::ranges::transform(table, mine.begin(), [&](const std::vector<Token>& row) { return row[to]; });
      if (to != 0) expect_ok(collectives[to].send(mine, os::time_left(deadline)), "allocate in the group");
    }
    return mine;
  }
};

Group::Group(std::size_t rank, std::span<const std::string> addresses, const Options& options, Timeout timeout)
    : state_(std::make_unique<State>()) {
  if (rank >= addresses.size()) {
    throw Error(Status::invalid_argument, "rank " + std::to_string(rank) + " is not among the group's " +
                                              std::to_string(addresses.size()) + " addresses");
  }
  if (options.delivery == Delivery::unreliable) throw Error(Status::unsupported, "a Group needs reliable delivery");
  Options reliable = options;
  reliable.delivery = Delivery::reliable;

  const os::Time deadline = os::deadline_after(timeout);
  state_->rank = rank;
  state_->peers.resize(addresses.size());
  state_->collectives.resize(rank == 0 ? addresses.size() : 1);
  const std::vector<std::string> usable = detail::usable_addresses(addresses, rank, deadline);
  Listener listener(usable[rank], reliable);
  state_->connect_to_self(reliable, deadline);
  // Rank 0 only answers, and each later rank answers once it has called the earlier ones, so no two wait for each
  // other.
  if (rank != 0) state_->collectives[0] = state_->call(usable[0], true, reliable, deadline);
  for (std::size_t earlier = 0; earlier < rank; ++earlier) {
    state_->peers[earlier] = state_->call(usable[earlier], false, reliable, deadline);
  }
  state_->answer_calls(listener, deadline);
}

Group::Group(Group&& other) noexcept = default;
Group& Group::operator=(Group&& other) noexcept = default;
Group::~Group() = default;

std::size_t Group::rank() const noexcept { return state_ ? state_->rank : 0; }

std::size_t Group::size() const noexcept { return state_ ? state_->peers.size() : 0; }

Endpoint& Group::peer(std::size_t rank) {
  if (rank >= size() || rank == state_->rank) {
    throw Error(Status::invalid_argument, "rank " + std::to_string(this->rank()) + " of " + std::to_string(size()) +
                                              " has no peer " + std::to_string(rank));
  }
  return state_->peers[rank];
}

Status Group::barrier(Timeout timeout) noexcept {
  if (!state_) return Status::closed;
  const os::Time deadline = os::deadline_after(timeout);
  if (state_->barrier_step == 0 && !state_->flush(deadline)) return Status::timed_out;
  const std::size_t steps = state_->rank == 0 ? 2 * (size() - 1) : 2;
  for (; state_->barrier_step < steps; ++state_->barrier_step) {
    const Result result = state_->barrier_message(state_->barrier_step, os::time_left(deadline));
    if (result) continue;
    if (result.status != Status::timed_out) {
      for (Endpoint& endpoint : state_->collectives) endpoint.abort();  // The others would wait in vain.
    }
    return result.status;
  }
  state_->barrier_step = 0;
  const Status own = std::exchange(state_->own_loss, Status::ok);
  return std::exchange(state_->any_loss, false) && own == Status::ok ? Status::failed : own;
}

GroupBuffer Group::allocate(std::size_t size, Timeout timeout) {
  if (!state_) throw Error(Status::closed, "this Group was moved from");
  const os::Time deadline = os::deadline_after(timeout);
  GroupBuffer result{Buffer::allocate(size)};
  std::vector<Token> tokens;
  for (std::size_t other = 0; other < this->size(); ++other) {
    Endpoint& endpoint = other == state_->rank ? state_->reflection : state_->peers[other];
    tokens.push_back(endpoint.expose(result.local, Access::read_write));
  }
  try {
    tokens = state_->exchange(std::move(tokens), deadline);
  } catch (const Error&) {
    for (Endpoint& endpoint : state_->collectives) endpoint.abort();  // The ranks are no longer in step.
    throw;
  }
  for (std::size_t other = 0; other < tokens.size(); ++other)
    result.remotes.push_back(state_->peers[other].attach(tokens[other]));
  return result;
}

}  // namespace hetcomm
