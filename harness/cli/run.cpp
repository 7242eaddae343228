// hetbench run
#include "control/run.hpp"

#include <fstream>
#include <random>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "cli/values.hpp"
#include "machine/machine.hpp"
#include "results/table.hpp"

namespace hetbench {

extern const char* const built_from_commit;

namespace {

/// On standard error: a bar on a terminal, and elsewhere a line for each tenth.
class Progress {
 public:
  ~Progress() {
    if (terminal_) fmt::print(stderr, "\r\033[K");
  }
  void show(const Step& step) {
    const int percent = static_cast<int>(step.done * 100);
    if (percent < next_percent_) return;
    next_percent_ = terminal_ ? percent + 1 : percent / 10 * 10 + 10;
    const std::string status = fmt::format("{:3}%  round {}, {:.0f} s left", percent, step.round, step.seconds_left);
    if (terminal_) {
      fmt::print(stderr, "\r[{:<30}] {}\033[K", std::string(percent * 30 / 100, '#'), status);
    } else {
      fmt::print(stderr, "{}\n", status);
    }
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  int next_percent_ = 1;
};

/// Those named, or else those for which `by_default` holds, each once and in the order of `all`.
template <class Named, class Default>
std::vector<const Named*> select(const char* what, const std::vector<std::string>& names, const std::vector<Named>& all,
                                 Default by_default) {
  std::vector<const Named*> chosen;
  chosen.reserve(all.size());
  for (const std::string& name : names) chosen.push_back(&choose(what, name, all));
  for (const Named& one : all) {
    if (by_default(one)) chosen.push_back(&one);
  }
  std::ranges::sort(chosen);
  chosen.erase(std::ranges::unique(chosen).begin(), chosen.end());
  return chosen;
}

std::string command_line() {
  std::ifstream words("/proc/self/cmdline");
  std::string line;
  for (std::string word; std::getline(words, word, '\0');) line += (line.empty() ? "" : " ") + word;
  return line;
}

class RunCommand : public Command {
  std::vector<Option> options() override {
    return {
        {"--suite", "LIST", "What to measure; see hetbench list [latency,throughput,jitter]", &suites_},
        {"--via", "LIST", "Contenders, as stack/transport [all that can run here]", &vias_},
        {"--size", "LIST", "Message sizes: 8,4KiB,1MB, or 8..4MiB for powers of two [each suite's own]", &sizes_},
        {"--memory", "KIND", "host: each stack's own allocator; heap: the caller's own memory", &memory_},
        {"--wait", "MODE", "spin, sleep or adaptive", &wait_},
        {"--touch", "", "The sender writes and the receiver reads every payload", &touch_},
        {"--rate", "N", "jitter: messages a second [25000, and fewer for large sizes]", &rate_},
        {"--deadline", "TIME", "jitter: the time past which a round trip is late", &deadline_},
        {"--cpus", "LIST", "The CPU of each side, as in 0,1 [two separate cores]", &cpus_},
        {"--device", "LIST", "verbs: NAME[:PORT[:GID]], for both sides or for each [the first active]", &devices_},
        {"--time", "TIME", "The budget of the whole measurement [35s, or less if 60 rounds fit]", &time_},
        {"--seed", "N", "Fixes the order of the slices [random]", &seed_},
        {"--out", "FILE", "Saves the results as JSON; - for standard output", &out_},
    };
  }

  [[nodiscard]] std::vector<int> choose_cpus() const {
    if (cpus_.empty()) return default_cpus(2);
    if (cpus_.size() != 2) throw UsageError("--cpus takes two CPUs, one for each side, as in 0,1");
    const std::vector<int> allowed = allowed_cpus();
    std::vector<int> cpus;
    for (const std::string& text : cpus_) {
      const auto cpu = std::ranges::find(allowed, parse_whole("--cpus", text));
      if (cpu == allowed.end()) {
        throw UsageError(fmt::format("no CPU '{}' here; choose from {}", text, fmt::join(allowed, ", ")));
      }
      cpus.push_back(*cpu);
    }
    return cpus;
  }

  [[nodiscard]] Plan make_plan() const {
    Plan plan;
    plan.suites = select("suite", suites_, all_suites(), [&](auto& one) { return suites_.empty() && one.by_default; });
    for (const std::string& via : vias_) add_fabric_contenders(plain_name(via));
    plan.contenders = select("contender", vias_, all_contenders(),
                             [&](auto& one) { return vias_.empty() || one.name == machine_floor; });
    plan.contenders_required = !vias_.empty();
    plan.sizes = parse_sizes(sizes_);
    // Each side has two buffers for each direction. Past that, the kernel would kill something, perhaps not a worker.
    if (const std::size_t most = physical_memory() / 10; !plan.sizes.empty() && plan.sizes.back() > most) {
      throw UsageError(fmt::format("bad size '{}'; this machine has memory for messages of up to {} MiB",
                                   format_size(plan.sizes.back()), most / mebibyte));
    }
    plan.memory = choose("memory kind", memory_, all_memory_kinds()).name;
    plan.wait = static_cast<Wait>(choose_index("way of waiting", wait_, wait_names));
    plan.touch = touch_;
    if (!rate_.empty()) plan.rate = parse_rate(rate_);
    plan.deadline = parse_duration("--deadline", deadline_);
    if (!time_.empty()) plan.time = parse_duration("--time", time_);
    plan.seed = seed_.empty() ? std::random_device()() : parse_whole("--seed", seed_);
    for (const int cpu : choose_cpus()) plan.ranks.push_back({{own_executable()}, cpu});
    if (devices_.size() > plan.ranks.size()) throw UsageError("--device takes one RDMA device, or one for each side");
    for (std::size_t rank = 0; rank < plan.ranks.size() && !devices_.empty(); ++rank) {
      plan.ranks[rank].device = trim(devices_[rank % devices_.size()]);
    }
    return plan;
  }

  static void add_context(Results& results, const Plan& plan) {
    for (const auto& [name, fact] : describe_machine()) results.context[name] = fact;
    results.context["commit"] = built_from_commit;
    results.context["time"] = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
    results.context["command"] = command_line();
    results.seed = plan.seed;
    for (const Placement& rank : plan.ranks) results.pinning.push_back(rank.cpu);
    if (!same_core(results.pinning[0], results.pinning[1])) return;
    for (Case& one : results.cases) {
      one.warnings.emplace_back(results.pinning[0] == results.pinning[1]
                                    ? "the CPUs are shared: both sides run on the same CPU"
                                    : "the CPUs are shared: they are two threads of one core");
    }
  }

  /// Standard output then holds the JSON alone.
  [[nodiscard]] bool results_to_stdout() const { return out_ == "-" || out_ == "/dev/stdout"; }
  [[nodiscard]] bool results_to_file() const { return !out_.empty() && !results_to_stdout(); }

  int run() override {
    const Plan plan = make_plan();
    try {
      if (results_to_file()) check_writable(out_);
    } catch (const std::system_error& error) {
      throw UsageError(fmt::format("cannot write --out '{}': {}", out_, error.code().message()));
    }
    catch_interrupts();
    auto [results, signal] = [&] {
      Progress progress;
      return measure(plan, [&](const Step& step) { progress.show(step); });
    }();
    add_context(results, plan);

    // Neither a full disk nor a closed standard output may cost the other copy of the results.
    const std::string table =
        fmt::format("{}, CPUs {}, {} memory, {} waiting, payloads {}, seed {}\n\n{}", results.context["cpu"],
                    fmt::join(results.pinning, " and "), plan.memory, wait_names[static_cast<std::size_t>(plan.wait)],
                    touch_ ? "touched" : "untouched", plan.seed, to_table(results));
    std::fputs(table.c_str(), results_to_stdout() ? stderr : stdout);
    if (results_to_stdout()) fmt::print("{}", to_json(results));
    const bool flushed = std::fflush(stdout) == 0;
    if (results_to_stdout() && !flushed) throw std::system_error(errno, std::generic_category(), "standard output");
    if (results_to_file()) write_atomically(out_, to_json(results));

    if (signal != 0) return 128 + signal;
    if (std::ranges::count(results.cases, CaseStatus::failed, &Case::status) != 0) return exit_failure;
    // The floor always runs, so it counts only if nothing else was asked for.
    const auto measured = [&](const Case& one) {
      return one.status == CaseStatus::ok && (one.via != machine_floor || plan.contenders.size() == 1);
    };
    if (std::ranges::none_of(results.cases, measured)) {
      throw std::runtime_error("nothing was measured: every case that was asked for was skipped");
    }
    return exit_success;
  }

  std::vector<std::string> suites_, vias_, sizes_, cpus_, devices_;
  std::string memory_ = "host", wait_ = "spin", rate_, deadline_ = "100us", time_, seed_, out_;
  bool touch_ = false;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace hetbench
