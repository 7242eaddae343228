#include "control/team.hpp"

#include <csignal>
#include <random>

#include <fmt/format.h>

#include "results/format.hpp"

namespace hetbench {
namespace {

using protocol::Message;
using std::chrono::steady_clock;

template <class Kind>
Kind& expect(Message& message) {
  if (auto* body = std::get_if<Kind>(&message)) return *body;
  if (auto* refusal = std::get_if<protocol::Refusal>(&message)) throw Unsupported(printable(refusal->reason));
  throw WorkerLost("a worker answered out of turn");
}

std::vector<Outcome> outcomes_in(std::vector<Message>& answers) {
  // A rank that refuses alone leaves the others in mid-conversation, and its reason is the one to give.
  for (Message& message : answers) {
    if (std::holds_alternative<protocol::Refusal>(message)) expect<protocol::Done>(message);
  }
  std::vector<Outcome> outcomes;
  for (Message& message : answers) {
    for (Outcome& outcome : expect<protocol::Done>(message).outcomes) outcomes.push_back(std::move(outcome));
  }
  return outcomes;
}

}  // namespace

Team::Team(const Contender& contender, const std::vector<Placement>& ranks, Wait wait, const protocol::Setup& setup)
    : warning_(contender.warning), standalone_(contender.home.launch == Launch::standalone) {
  std::signal(SIGPIPE, SIG_IGN);  // A dead worker shows as the end of its output.
  const std::string job = fmt::format("{}-{:08x}", getpid(), std::random_device()());
  protocol::Start start{setup, wait};
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    start.cpus.push_back(ranks[rank].cpu);
    std::erase(start.spare_cpus, ranks[rank].cpu);
    start.devices.push_back(ranks[rank].device);
    const std::optional<Remote>& remote = ranks[rank].remote;
    if (remote) start.machines.push_back(remote->machine);
    if (rank != 0 && contender.home.launch == Launch::threads) continue;
    std::vector<std::string> command = ranks[rank].command;
    if (contender.is_users) {
      const std::string& compared = ranks[rank].worker;
      command.insert(command.end(), {"relay", compared.empty() ? std::string(contender.home.program) : compared});
    }
    command.insert(command.end(),
                   {"worker", std::string(contender.name), std::to_string(rank), std::to_string(ranks.size()), job});
    if (remote) {
      command.insert(command.end(), {remote->address, remote->interface});
      start.secret = remote->secret;
    }
    workers_.emplace_back(ranks[rank], command, remote ? "the worker on " + remote->host : "a worker");
  }
  heard_.resize(workers_.size());
  const Deadline deadline = steady_clock::now() + protocol::start_deadline;
  std::vector<Message> greetings;
  try {
    greetings = gather_answers(deadline);  // MPI's supervisors have things to settle first.
  } catch (const WorkerLost& loss) {
    // Built with a library that this host lacks: the contender is missing, not broken. The words are the loader's.
    if (std::string_view(loss.what()).find("error while loading shared libraries") == std::string_view::npos) throw;
    throw Unsupported(fmt::format("{}; install {}", loss.what(), contender.home.packages));
  }
  for (Message& message : greetings) {
    if (const int version = expect<protocol::Hello>(message).version; version != protocol::version) {
      throw WorkerLost(fmt::format("a worker speaks protocol {}, and this hetbench {}", version, protocol::version));
    }
  }
  tell(start);
  for (Message& message : gather_answers(deadline)) {
    const protocol::Ready& ready = expect<protocol::Ready>(message);
    library_ = printable(ready.library);
    monitors_ = monitors_ && ready.monitors;
    if (setup.scheduling.is_asked_for() && !ready.schedules) {
      throw std::runtime_error("a worker is of a release that has no --priority or --lock-memory");
    }
  }
  in_step_ = true;
  pause();
}

Team::~Team() {
  for (PlacedProcess& worker : workers_) worker.process.dismiss();
}

std::vector<Outcome> Team::measure(const Slice& slice, nanoseconds grace) {
  const Deadline deadline = steady_clock::now() + protocol::deadline_for(slice, grace);
  if (!monitors_ && (slice.interval.count() != 0 || slice.spike_threshold.count() != 0 || !slice.cpus.empty())) {
    throw std::runtime_error("its worker is of a release that has no --continuous, --spikes or cores; build it again");
  }
  in_step_ = false;
  if (!std::exchange(is_under_way_, false)) tell(slice);
  std::vector<Message> messages = gather_answers(deadline);
  const auto like_first = [&](const Message& message) { return message.index() == messages.front().index(); };
  in_step_ = std::ranges::all_of(messages, like_first) && !std::holds_alternative<protocol::Swap>(messages.front());
  std::vector<Outcome> outcomes;
  if (auto* const interval = std::get_if<protocol::Interval>(&messages.front())) {
    is_under_way_ = true;
    outcomes = std::move(interval->outcomes);
  } else {
    pause();
    outcomes = outcomes_in(messages);
  }
  if (!warning_.empty() && !outcomes.empty()) outcomes.front().warnings.push_back(warning_);
  return outcomes;
}

std::vector<Message> Team::gather_answers(Deadline deadline) {
  for (;;) {
    std::vector<Message> messages = gather(deadline);
    if (!std::holds_alternative<protocol::Exchange>(messages.front())) return messages;
    protocol::Exchange all;
    for (Message& message : messages) {
      for (std::string& value : expect<protocol::Exchange>(message).values) all.values.push_back(std::move(value));
    }
    tell(all);
  }
}

void Team::pass_on_swap(std::size_t rank) {
  auto* const own = std::get_if<protocol::Swap>(&*heard_[rank]);
  if (own == nullptr || own->partner >= heard_.size() || !heard_[own->partner]) return;
  const std::size_t partner = own->partner;
  auto* const other = std::get_if<protocol::Swap>(&*heard_[partner]);
  if (other == nullptr || other->partner != rank) return;
  std::swap(own->bytes, other->bytes);
  for (const std::size_t side : {rank, partner}) {
    protocol::send(workers_[side].process.input(), *heard_[side]);
    heard_[side].reset();
  }
}

void Team::stop() {
  tell(protocol::Stop{});
  gather(steady_clock::now() + protocol::deadline_for({}));
}

void Team::pause() {
  if (!standalone_) return;
  for (PlacedProcess& worker : workers_) protocol::send(worker.process.input(), protocol::Pause{});
}

void Team::tell(const Message& message) {
  check_alive({});
  for (PlacedProcess& worker : workers_) protocol::send(worker.process.input(), message);
}

// The end of a worker's output is not enough to go by, since a process that it started may hold that open.
void Team::check_alive(std::chrono::milliseconds patience) const {
  for (const PlacedProcess& worker : workers_) {
    if (readable(worker.process.handle(), patience / workers_.size())) throw WorkerLost(worker.how_it_ended());
  }
}

std::vector<Message> Team::gather(Deadline deadline) {
  for (;; await_input(deadline)) {
    for (std::size_t rank = 0; rank < heard_.size(); ++rank) {
      if (heard_[rank]) continue;
      try {
        heard_[rank] = workers_[rank].reader.next();
      } catch (const std::exception& error) {
        throw WorkerLost(fmt::format("{} sent a malformed message: {}", workers_[rank].name, error.what()));
      }
      if (!heard_[rank]) continue;
      // The other ranks may be waiting for this one for ever.
      const auto* refusal = std::get_if<protocol::Refusal>(&*heard_[rank]);
      if (refusal != nullptr && refusal->failed) throw_failure(refusal->reason);
      if (std::holds_alternative<protocol::Interval>(*heard_[rank])) return {*std::exchange(heard_[rank], {})};
      pass_on_swap(rank);
    }
    if (std::ranges::all_of(heard_, [](const auto& message) { return message.has_value(); })) break;
  }
  std::vector<Message> messages;
  messages.reserve(heard_.size());
  for (std::optional<Message>& message : heard_) messages.push_back(*std::exchange(message, {}));
  return messages;
}

// A rank often fails because its peer has died, or has found wrong data and closed the connection.
void Team::throw_failure(std::string reason) {
  constexpr std::string_view wrong_data = "wrong data";
  if (!reason.starts_with(wrong_data)) check_alive(std::chrono::milliseconds(standalone_ ? 500 : 50));
  for (PlacedProcess& worker : workers_) {
    if (readable(worker.process.output(), {})) worker.reader.fill(worker.process.output());
    const std::optional<Message> message = worker.reader.next();
    const auto* refusal = message ? std::get_if<protocol::Refusal>(&*message) : nullptr;
    if (refusal != nullptr && refusal->reason.starts_with(wrong_data) && !reason.starts_with(wrong_data))
      reason = refusal->reason;
  }
  throw std::runtime_error(printable(reason));
}

void Team::await_input(Deadline deadline) {
  std::vector<pollfd> watched;
  watched.reserve(heard_.size() + 1);
  for (std::size_t rank = 0; rank < heard_.size(); ++rank) {
    // A rank that waits in an exchange is watched for its end, since the other may be waiting for its messages.
    const Process& process = workers_[rank].process;
    const bool is_waiting = heard_[rank] && std::holds_alternative<protocol::Exchange>(*heard_[rank]);
    watched.push_back({is_waiting ? process.handle() : heard_[rank] ? -1 : process.output(), POLLIN, 0});
  }
  if (!await_any(watched, deadline)) {
    const auto silent = std::ranges::find_if(heard_, [](const auto& message) { return !message; });
    throw DeadlineMissed(workers_[silent - heard_.begin()].name + " did not answer before its deadline");
  }
  for (std::size_t rank = 0; rank < heard_.size(); ++rank) {
    if (watched[rank].revents != 0 && (heard_[rank] || !workers_[rank].reader.fill(watched[rank].fd))) {
      throw WorkerLost(workers_[rank].how_it_ended());
    }
  }
}

}  // namespace hetbench
