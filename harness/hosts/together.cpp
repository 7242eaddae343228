#include "hosts/together.hpp"

#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>

#include <fmt/format.h>

#include "control/child.hpp"

namespace hetbench {
namespace {

class Deputy {
 public:
  explicit Deputy(const Plan& plan) : results_(memfd_create("results", MFD_CLOEXEC), "memfd_create") {
    std::fflush(nullptr);
    pid_ = fork_dependent();
    if (pid_ == 0) _exit(serve(plan));
    handle_ = handle_of(pid_);
  }
  Deputy(const Deputy&) = delete;
  Deputy& operator=(const Deputy&) = delete;
  ~Deputy() {
    send(SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  void send(int signal) const { kill(pid_, signal); }

  /// May throw Interrupted, and may then be called again.
  Results await() {
    std::vector<pollfd> watched{{handle_.get(), POLLIN, 0}};
    while (watched[0].revents == 0) await_any(watched, std::chrono::steady_clock::now() + std::chrono::hours(1));
    std::string text(checked(lseek(results_.get(), 0, SEEK_CUR), "lseek"), '\0');
    checked(pread(results_.get(), text.data(), text.size(), 0), "pread");
    if (text.empty()) throw std::runtime_error("the process that measured a pair of hosts was lost");
    return parse_results(text, "the results of a pair of hosts");
  }

 private:
  [[nodiscard]] int serve(const Plan& plan) const noexcept {
    const std::string text = to_json(measure(plan, [](const Step& /*step*/) {}).results);
    return std::cmp_equal(write(results_.get(), text.data(), text.size()), text.size()) ? 0 : 1;
  }

  pid_t pid_ = 0;
  Descriptor results_, handle_;
};

}  // namespace

std::vector<Measured> measure_together(const std::vector<Plan>& plans) {
  std::deque<Deputy> deputies;
  for (const Plan& plan : plans) deputies.emplace_back(plan);
  std::vector<Measured> all;
  for (int signal = 0; all.size() < plans.size();) {
    try {
      all.push_back({.results = deputies[all.size()].await(), .signal = signal});
    } catch (const Interrupted& interruption) {
      signal = interruption.signal;
      for (const Deputy& deputy : deputies) deputy.send(signal);
    }
  }
  return all;
}

}  // namespace hetbench
