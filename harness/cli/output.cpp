#include "cli/output.hpp"

#include <csignal>

#include <fmt/format.h>

#include "hosts/campaign.hpp"

namespace hetbench {
namespace {

class ProgressLine {
 public:
  ~ProgressLine() {
    if (terminal_) tell_user("\r\033[K");
  }
  void show(const Step& step) {
    const int percent = static_cast<int>(step.done * 100);
    if (percent < next_percent_) return;
    next_percent_ = terminal_ ? percent + 1 : percent / 10 * 10 + 10;
    const std::string status = fmt::format("{:3}%  round {}, {:.0f} s left", percent, step.round, step.seconds_left);
    if (terminal_) {
      tell_user(fmt::format("\r[{:<30}] {}\033[K", std::string(percent * 30 / 100, '#'), status));
    } else {
      tell_user(status + '\n');
    }
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  int next_percent_ = 1;
};

}  // namespace

Measured measure_with_progress(const Plan& plan) {
  catch_interrupts();
  ProgressLine progress;
  return measure_all(plan, [&](const Step& step) { progress.show(step); });
}

void Checkpoints::offer(const Results& so_far) {
  if (Clock::now() < next_) return;
  destination_.checkpoint(to_json(so_far));
  next_ = Clock::now() + std::chrono::seconds(15);
}

void deliver(const std::string& summary, const std::vector<Document>& documents) {
  std::signal(SIGPIPE, SIG_IGN);  // A reader that has gone, such as `head`, must not cost the files.
  const auto takes_output = [](const Document& document) { return document.destination.is_standard_output(); };
  std::fputs(summary.c_str(), std::ranges::any_of(documents, takes_output) ? stderr : stdout);
  std::fflush(stdout);
  std::exception_ptr first_error;
  for (const Document& document : documents) {
    try {
      if (document.destination.wanted()) document.destination.write(document.content());
    } catch (const std::system_error&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace hetbench
