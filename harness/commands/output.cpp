#include "commands/output.hpp"

#include <csignal>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "commands/plan.hpp"
#include "control/load.hpp"
#include "hosts/batches.hpp"
#include "os/quota.hpp"

namespace hetbench {
namespace {

using Seconds = std::chrono::duration<double>;

std::string rough_time(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

class ProgressLine {
 public:
  ProgressLine(std::optional<Seconds> budget, bool may_end_early)
      : budget_(budget), bound_(may_end_early ? "at most " : "") {}
  ~ProgressLine() {
    if (terminal_) tell_user("\r\033[K");
  }

  void show(const Step& step) {
    const double elapsed = Seconds(std::chrono::steady_clock::now() - started_).count();
    // The first few slices say too little of how long the rest will take.
    if (step.round < 2 && elapsed < 2) return;
    const double total = elapsed + step.seconds_left;
    const bool grew = total > 1.25 * announced_total_ + 2;
    const int percent = static_cast<int>(step.done * 100);
    if (!grew && percent < next_percent_ && !(terminal_ && elapsed > shown_at_ + 1)) return;
    next_percent_ = terminal_ ? percent + 1 : percent / 10 * 10 + 10;
    shown_at_ = elapsed;
    if (grew) announced_total_ = total;
    if (grew && step.seconds_left > 1) explain_overrun(total);
    const std::string status =
        fmt::format("{:3}%  round {}, {}{} left", percent, step.round, bound_, rough_time(step.seconds_left));
    tell_user(terminal_ ? fmt::format("\r[{:<30}] {}\033[K", std::string(percent * 30 / 100, '#'), status)
                        : status + '\n');
  }

 private:
  void explain_overrun(double total) const {
    if (!budget_ || total < 1.25 * budget_->count() + 2) return;
    tell_user(
        fmt::format("{}hetbench: this will take about {}, and not {:g} s, to fit in enough rounds. Fewer cases or "
                    "smaller sizes would be quicker, and Ctrl-C keeps what there is.\n",
                    terminal_ ? "\r\033[K" : "", rough_time(total), budget_->count()));
  }

  std::optional<Seconds> budget_;
  std::string_view bound_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  double announced_total_ = 0, shown_at_ = 0;
  int next_percent_ = 0;
};

}  // namespace

Measured with_progress(std::optional<Seconds> budget, bool may_end_early,
                       const std::function<Measured(const Progress&)>& measure) {
  catch_interrupts();
  ProgressLine line(budget, may_end_early);
  return measure([&](const Step& step) { line.show(step); });
}

Measured measure_with_progress(const Plan& plan) {
  if (!plan.cluster && plan.wait != Wait::sleep) {
    const std::size_t cpus = plan.ranks[0].cpu == plan.ranks[1].cpu ? 1 : 2;
    if (const auto quota = warn_of_cpu_quota(cpus)) tell_user(fmt::format("hetbench: {}\n", *quota));
  }
  Load load(plan.load, places_of(plan));
  Measured measured = with_progress(plan.time, plan.comparison.has_value(), [&](const Progress& progress) {
    return measure_all(plan, [&](const Step& step) {
      load.keep_alive();
      progress(step);
    });
  });
  // Figures from a quieter machine must not pass for those under the load.
  if (const std::string end = load.why_ended(); !end.empty()) {
    for (Case& one : measured.results.cases) {
      if (one.status != CaseStatus::ok) continue;
      one.status = CaseStatus::failed;
      one.reason = end;
    }
  }
  return measured;
}

void Checkpoints::offer(const Results& so_far) {
  if (Clock::now() < next_) return;
  destination_.checkpoint(to_json(so_far));
  next_ = Clock::now() + std::chrono::seconds(15);
}

int deliver(const std::string& summary, const std::vector<Document>& documents) {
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
  const auto was_diverted = [](const Document& document) { return document.destination.was_diverted(); };
  return std::ranges::any_of(documents, was_diverted) ? exit_failure : exit_success;
}

}  // namespace hetbench
