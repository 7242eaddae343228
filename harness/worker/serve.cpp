#include "worker/serve.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>

#include <barrier>
#include <mutex>
#include <thread>

#include "contenders/posix.hpp"
#include "control/protocol.hpp"

namespace hetbench {
namespace {

/// Threads that a library starts later inherit the CPU.
void pin(int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  checked(sched_setaffinity(0, sizeof set, &set), "pinning to a CPU");
}

/// The line to the controller, and through it to the other ranks.
class Controller : public Peers {
 public:
  // Whatever a library prints goes to standard error from here on.
  Controller() : output_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "dup") { dup2(STDERR_FILENO, STDOUT_FILENO); }

  void tell(const protocol::Message& message) {
    const std::scoped_lock lock(writing_);
    if (!protocol::send(output_.get(), message)) _exit(0);
  }

  protocol::Message listen() {
    for (;;) {
      if (auto message = reader_.next()) return std::move(*message);
      if (!reader_.fill(STDIN_FILENO)) _exit(0);
    }
  }

  std::vector<std::string> exchange(const std::string& value) override {
    tell(protocol::Exchange{{value}});
    return std::get<protocol::Exchange>(listen()).values;
  }

 private:
  Descriptor output_;
  protocol::Reader reader_;
  std::mutex writing_;
};

/// One rank's way to the others, when all are threads.
class Siblings : public Peers {
 public:
  Siblings(std::barrier<>& barrier, std::vector<std::string>& values, std::size_t rank)
      : barrier_(barrier), values_(values), rank_(rank) {}

  std::vector<std::string> exchange(const std::string& value) override {
    values_[rank_] = value;
    barrier_.arrive_and_wait();
    std::vector<std::string> all = values_;
    barrier_.arrive_and_wait();
    return all;
  }

 private:
  std::barrier<>& barrier_;
  std::vector<std::string>& values_;
  std::size_t rank_;
};

struct Worker {
  /// A failure is reported at once, since the other ranks may never return. The controller then ends them all.
  protocol::Message run_rank(const Place& where, const Slice& slice, Peers& peers) {
    try {
      pin(cpus.at(where.rank));
      return protocol::Done{{adapter.run({where, slice, peers})}};
    } catch (const Unsupported& reason) {
      return protocol::Refusal{reason.what()};
    } catch (const std::exception& error) {
      controller.tell(protocol::Refusal{error.what(), true});
      for (;;) controller.listen();
    }
  }

  protocol::Message run_threads(const Slice& slice) {
    std::barrier<> barrier(static_cast<std::ptrdiff_t>(cpus.size()));
    std::vector<std::string> values(cpus.size());
    std::vector<protocol::Message> answers(cpus.size());
    std::vector<std::jthread> threads;
    threads.reserve(cpus.size());
    for (std::size_t rank = 0; rank < cpus.size(); ++rank) {
      threads.emplace_back([&, rank] {
        Place where = place;
        where.rank = rank;
        Siblings siblings(barrier, values, rank);
        answers[rank] = run_rank(where, slice, siblings);
      });
    }
    threads.clear();
    protocol::Done all;
    for (protocol::Message& answer : answers) {
      auto* done = std::get_if<protocol::Done>(&answer);
      if (done == nullptr) return answer;
      all.outcomes.push_back(std::move(done->outcomes.front()));
    }
    return all;
  }

  protocol::Message obey(const protocol::Message& order) {
    if (const auto* start = std::get_if<protocol::Start>(&order)) {
      place.wait = start->wait;
      cpus = start->cpus;
      if (place.rank < start->devices.size()) place.device = start->devices[place.rank];
      pin(cpus.at(place.rank));
      Clock::get();
      return protocol::Ready{adapter.start(place)};
    }
    const auto* slice = std::get_if<Slice>(&order);
    if (slice == nullptr) return protocol::Stop{};
    // Behind a launcher, nothing else would end a rank that spins after its controller has gone.
    alarm(static_cast<unsigned>(2 * std::chrono::ceil<std::chrono::seconds>(protocol::deadline_for(*slice)).count()));
    protocol::Message answer = place.shares_process ? run_threads(*slice) : run_rank(place, *slice, controller);
    alarm(0);
    return answer;
  }

  const Adapter& adapter;
  Place place;
  std::vector<int> cpus{};
  Controller controller{};
};

}  // namespace

Identity::Identity(const std::vector<std::string>& words) {
  if (words.size() != 4) throw std::runtime_error("a worker is started by hetbench run, with VIA RANK RANKS JOB");
  via = words[0];
  rank = std::stoul(words[1]);
  ranks = std::stoul(words[2]);
  job = words[3];
  if (job.find('/') != std::string::npos) throw std::runtime_error("a job's name has no slash");
}

std::vector<std::string> Identity::command(const std::string& program) const {
  return {program, via, std::to_string(rank), std::to_string(ranks), job};
}

void serve(const Adapter& adapter, const Identity& identity, bool as_threads) {
  prctl(PR_SET_TIMERSLACK, 1);  // By default a sleep may end 50 us late, which a jitter figure would show.
  const std::string transport = identity.via.substr(identity.via.find('/') + 1);
  Worker worker{adapter, {.transport = transport, .rank = identity.rank, .shares_process = as_threads}};
  worker.controller.tell(protocol::Hello{});
  for (;;) {
    const protocol::Message order = worker.controller.listen();
    try {
      worker.controller.tell(worker.obey(order));
    } catch (const Unsupported& missing) {
      worker.controller.tell(protocol::Refusal{missing.what()});
    } catch (const std::exception& error) {
      worker.controller.tell(protocol::Refusal{error.what(), true});
    }
  }
}

}  // namespace hetbench
