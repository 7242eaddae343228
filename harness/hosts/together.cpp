#include "hosts/together.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>

#include <fmt/format.h>

#include "os/child.hpp"

namespace hetbench {
namespace {

class PairProcess {
 public:
  explicit PairProcess(const Plan& plan) : results_(memfd_create("results", MFD_CLOEXEC), "memfd_create") {
    std::fflush(nullptr);
    pid_ = fork_dependent();
    if (pid_ == 0) _exit(serve(plan));
    handle_ = handle_of(pid_);
  }
  PairProcess(const PairProcess&) = delete;
  PairProcess& operator=(const PairProcess&) = delete;
  ~PairProcess() {
    send(SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  void send(int signal) const { kill(pid_, signal); }

  /// Waits a while for its end. May throw Interrupted, and may then be called again.
  bool has_ended() {
    std::vector<pollfd> watched{{handle_.get(), POLLIN, 0}};
    await_any(watched, std::chrono::steady_clock::now() + std::chrono::seconds(1));
    if (watched[0].revents == 0) return false;
    siginfo_t end{};
    waitid(P_PID, pid_, &end, WEXITED | WNOWAIT);
    if (end.si_code != CLD_EXITED || end.si_status != 0) {
      throw std::runtime_error("the process that measured a pair of hosts was lost");
    }
    return true;
  }

  /// The latest that it has stored.
  [[nodiscard]] Results results() const {
    lock(F_WRLCK);
    std::string text(checked(lseek(results_.get(), 0, SEEK_END), "lseek"), '\0');
    checked(pread(results_.get(), text.data(), text.size(), 0), "pread");
    lock(F_UNLCK);
    return text.empty() ? Results{} : parse_results(text, "the results of a pair of hosts");
  }

 private:
  [[nodiscard]] int serve(Plan plan) const noexcept {
    if (plan.interim) plan.interim = [&](const Results& so_far) { (void)store(so_far); };
    return store(measure(plan, [](const Step& /*step*/) {}).results) ? 0 : 1;
  }

  [[nodiscard]] bool store(const Results& results) const {
    const std::string text = to_json(results);
    lock(F_WRLCK);
    const bool whole = std::cmp_equal(pwrite(results_.get(), text.data(), text.size(), 0), text.size());
    checked(ftruncate(results_.get(), whole ? static_cast<off_t>(text.size()) : 0), "ftruncate");
    lock(F_UNLCK);
    return whole;
  }

  /// A record lock belongs to a process, so it works though both have the same open file.
  void lock(short type) const {
    const struct flock whole{.l_type = type, .l_whence = SEEK_SET};
    checked(fcntl(results_.get(), F_SETLKW, &whole), "fcntl");
  }

  pid_t pid_ = 0;
  Descriptor results_, handle_;
};

}  // namespace

void append(Results& whole, Results part) {
  std::ranges::move(part.cases, std::back_inserter(whole.cases));
  whole.libraries.merge(part.libraries);
}

std::vector<Measured> measure_together(const std::vector<Plan>& plans, const WhileWaiting& while_waiting) {
  std::deque<PairProcess> processes;
  for (const Plan& plan : plans) processes.emplace_back(plan);
  const auto so_far = [&] {
    Results whole;
    for (const PairProcess& process : processes) append(whole, process.results());
    return whole;
  };
  std::vector<Measured> all;
  for (int signal = 0; all.size() < plans.size();) {
    try {
      while (!processes[all.size()].has_ended()) while_waiting(so_far);
      all.push_back({.results = processes[all.size()].results(), .signal = signal});
    } catch (const Interrupted& interruption) {
      signal = interruption.signal;
      for (const PairProcess& process : processes) process.send(signal);
    }
  }
  return all;
}

}  // namespace hetbench
