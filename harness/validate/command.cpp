#include <algorithm>
#include <set>
#include <thread>

#include <fmt/format.h>

#include "cli/context.hpp"
#include "cli/output.hpp"
#include "cli/values.hpp"
#include "contenders/catalog.hpp"
#include "control/process.hpp"
#include "profile/profile.hpp"
#include "results/format.hpp"
#include "validate/across.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;
using validation::Case;
using validation::Verdict;

/// Drops the cases whose `field` is not among `names`, if any are given. Returns the values that are kept.
std::vector<std::string> narrow(std::vector<Case>& cases, std::string Case::* field, std::string_view what,
                                const std::vector<std::string>& names) {
  std::vector<std::string_view> choices;
  for (const Case& one : cases) {
    if (one.*field != "any" && std::ranges::count(choices, one.*field) == 0) choices.emplace_back(one.*field);
  }
  std::set<std::size_t> chosen;
  for (const std::string& name : names) chosen.insert(choose_index(what, name, choices));
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (names.empty() || chosen.contains(i)) kept.emplace_back(choices[i]);
  }
  std::erase_if(cases,
                [&](const Case& one) { return one.*field != "any" && std::ranges::count(kept, one.*field) == 0; });
  return kept;
}

/// Whether a case could run for each of `values`, which were asked for by name. Says which could not.
bool all_ran(const std::vector<Case>& cases, std::string Case::* field, const std::vector<std::string>& values) {
  bool all = true;
  for (const std::string& value : values) {
    const auto ran = [&](const Case& one) { return one.*field == value && one.verdict != Verdict::not_available; };
    // Some cases depend on no kind of memory, and --only may have left no others.
    if (std::ranges::any_of(cases, ran) || (field == &Case::memory && std::ranges::count(cases, value, field) == 0))
      continue;
    fmt::print(stderr, "hetbench: {} was asked for, but none of its cases could run\n", value);
    all = false;
  }
  return all;
}

class Validate : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all{
        {"--via", "LIST", "Transports, such as hetcomm/shm; default: all but hetcomm/ofi", &via_},
        {"--memory", "LIST", "Kinds of memory, such as opencl, window or host:cuda; default: host,heap", &memory_},
        {"--only", "TEXT", "Only the cases whose name contains this, such as R8.", &only_},
        {"--junit", "FILE", "Save every case's verdict as JUnit XML", &junit_},
        {"--out", "FILE", "Save them as JSON results; - for standard output", &out_},
        {"--profile", "FILE", "A hardware profile: its hetcomm contenders and memory kinds must be present", &profile_},
        {"--slow", "", "Also send messages over 4 GiB, and kill a thousand peers", &slow_},
        {"--soak", "DURATION", "Instead, run checksummed traffic with random kills, stops and reconnects", &soak_},
        {"--kills", "N", "End the soak sooner, after this many kills on each transport", &kills_},
        {"--seed", "N", "For the random cases", &seed_},
        {"--case-timeout", "DURATION", "The time after which a case counts as hung", &limit_},
        {"--program", "FILE", "The suite; default: hetcomm-conformance, beside hetbench", &program_}};
    std::ranges::copy(hosts_.declare(), std::back_inserter(all));
    return all;
  }

  int run() override {
    if (program_.empty()) program_ = own_executable().replace_filename("hetcomm-conformance");
    if (!kills_.empty() && soak_.empty()) throw UsageError("--kills needs --soak");
    std::vector<std::string> command{fmt::format("--seed={}", parse_whole("--seed", seed_))};
    const std::chrono::nanoseconds limit = parse_duration("--case-timeout", limit_);
    const std::chrono::nanoseconds soak = soak_.empty() ? 0ns : parse_duration("--soak", soak_);
    if (!soak_.empty()) command.push_back(fmt::format("--soak-ms={}", soak / 1ms));
    if (!kills_.empty()) command.push_back(fmt::format("--soak-kills={}", parse_whole("--kills", kills_)));
    const Profile profile = read_profile(profile_);
    adopt(profile);
    const Destination junit("--junit", junit_);
    const Destination out("--out", out_);

    std::vector<std::string_view> kinds = memory_kind_names();
    kinds.emplace_back("window");
    for (std::string& memory : memory_) memory = parse_memory(memory, kinds);
    std::vector<Case> cases = validation::list_cases(program_, via_, memory_);
    const std::vector<std::string> vias = narrow(cases, &Case::via, "contender", via_);
    const std::vector<std::string> memory_kinds = narrow(cases, &Case::memory, "memory kind", memory_);
    std::erase_if(cases, [&](const Case& one) { return !wanted(one); });
    if (cases.empty()) throw UsageError("no case is left by these options; --soak needs a transport between processes");

    Results results{.seed = parse_whole("--seed", seed_)};
    add_context(results);
    const std::vector<Host> hosts = open_hosts_for(cases, results);
    std::string matrices;
    cases = validation::on_each_pair(hosts, cases, [&](const Host* near, const Host* far, std::vector<Case>& own) {
      const auto run_tier = [&](std::string_view tier, unsigned jobs, std::chrono::nanoseconds tier_limit) {
        if (near != nullptr)
          return validation::run_cases_across(*near, *far, in_tier(own, tier), command, jobs, tier_limit);
        validation::run_cases(in_tier(own, tier), program_, command, jobs, tier_limit);
      };
      // Most cases wait more than they work. Slow ones need gigabytes each, and soaks must all last the duration.
      const auto cpus =
          near != nullptr ? static_cast<unsigned>(near->survey.cpus.size()) : std::thread::hardware_concurrency();
      run_tier("quick", std::clamp(4 * cpus, 4U, 16U), limit);
      run_tier("slow", 1, 10 * limit);
      run_tier("soak", static_cast<unsigned>(own.size()), soak + limit);
      if (near != nullptr)
        matrices += fmt::format("{}{} and {}\n", matrices.empty() ? "" : "\n", near->remote.host, far->remote.host);
      matrices += validation::to_matrix(own, memory_kinds);
    });

    results.validation = validation::to_checks(cases);
    profile.sign(results);
    deliver(matrices, {{junit, [&] { return validation::to_junit(cases); }}, {out, [&] { return to_json(results); }}});
    bool sound = std::ranges::count(cases, Verdict::fail, &Case::verdict) == 0;
    if (!via_.empty()) sound &= all_ran(cases, &Case::via, vias);
    if (!memory_.empty()) sound &= all_ran(cases, &Case::memory, memory_kinds);
    return sound ? exit_success : exit_failure;
  }

 private:
  /// None for a local run. Between hosts, drops the cases that cannot cross.
  std::vector<Host> open_hosts_for(std::vector<Case>& cases, Results& results) const {
    const std::vector<std::string> names =
        name_hosts(hosts_, via_.empty() || std::ranges::any_of(cases, validation::crosses_hosts));
    if (names.empty()) return {};
    if (names.size() > 1) std::erase_if(cases, std::not_fn(validation::crosses_hosts));
    if (cases.empty()) throw UsageError("none of these transports can be validated between two hosts");
    std::vector<Host> hosts = open_hosts(names, hosts_);
    for (const Host& host : hosts) {
      // The list of cases is this build's, and the two sides know each other's parts by number.
      if (const std::string& commit = host.survey.facts.at("commit"); commit != results.context["commit"]) {
        throw std::runtime_error(
            fmt::format("cannot use host {}: its build is of commit {}, and this one of {}; see --bundle",
                        host.remote.host, printable(commit), results.context["commit"]));
      }
    }
    add_hosts(results, hosts);
    return hosts;
  }

  void adopt(const Profile& profile) {
    profile.apply_to(hosts_.declare());
    if (via_.empty()) std::ranges::copy_if(profile.values_of("--via"), std::back_inserter(via_), is_hetcomm);
    if (memory_.empty()) memory_ = profile.values_of("--memory");
  }

  [[nodiscard]] bool wanted(const Case& one) const {
    if (one.name.find(trim(only_)) == std::string::npos) return false;
    return soak_.empty() ? one.tier == "quick" || (slow_ && one.tier == "slow") : one.tier == "soak";
  }

  static std::vector<Case*> in_tier(std::vector<Case>& cases, std::string_view tier) {
    std::vector<Case*> found;
    for (Case& one : cases) {
      if (one.tier == tier) found.push_back(&one);
    }
    return found;
  }

  HostOptions hosts_;
  std::vector<std::string> via_, memory_;
  std::string only_, junit_, out_, profile_, soak_, kills_, program_;
  std::string seed_ = "1";
  std::string limit_ = "90s";
  bool slow_ = false;
};

}  // namespace

std::unique_ptr<Command> validate_command() { return std::make_unique<Validate>(); }

}  // namespace hetbench
