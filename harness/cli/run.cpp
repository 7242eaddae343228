// hetbench run
#include <fmt/format.h>

#include "cli/context.hpp"
#include "cli/given_options.hpp"
#include "cli/output.hpp"
#include "cli/plan.hpp"
#include "export/publisher.hpp"
#include "hosts/summary.hpp"
#include "profile/presence.hpp"
#include "results/table.hpp"

namespace hetbench {
namespace {

std::string summary_of(const Results& results, const Plan& plan) {
  const bool many_hosts = results.hosts.size() > 2;
  std::vector<std::string> hosts;
  hosts.reserve(results.hosts.size());
  for (const auto& [name, facts] : results.hosts)
    hosts.push_back(fmt::format("{} ({} on {})", name, facts.at("address"), facts.at("interface")));
  const std::string where = many_hosts      ? fmt::format("{} hosts, such as {}", hosts.size(), hosts[0])
                            : hosts.empty() ? fmt::format("CPUs {}", fmt::join(results.pinning, " and "))
                                            : fmt::format("{}", fmt::join(hosts, " and "));
  return fmt::format("{}, {}, {} memory, {} waiting, payloads {}, seed {}\n\n{}", results.context.at("cpu"), where,
                     plan.memory, wait_names[static_cast<std::size_t>(plan.wait)], plan.touch ? "touched" : "untouched",
                     plan.seed, many_hosts ? to_link_summary(results) : to_table(results));
}

int exit_code_of(const Results& results, const Plan& plan) {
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

class RunCommand : public Command {
  std::vector<Option> options() override {
    std::vector<Option> all = shared_.declare("all that can run here", "35s, or less if 60 rounds fit");
    all.push_back({"--out", "FILE", "Saves the results as JSON; - for standard output", &out_});
    all.push_back(
        {"--push", "URL", "Publishes the metrics to this Pushgateway, between rounds and at the end", &push_});
    return all;
  }

  int run() override {
    const GivenOptions given(options());
    const Profile profile = read_profile(shared_.profile);
    profile.apply_to(options());
    Destination out = Destinations({profile.file, shared_.hosts.hostfile}).open("--out", out_, FileKind::measurements);
    Plan plan = make_plan(shared_);
    given.refuse_unused_by(plan);
    require_memory_kinds(profile, plan);
    std::optional<Publisher> publisher;
    if (!push_.empty()) publisher.emplace(push_);
    Checkpoints checkpoints(out);
    if (publisher || out.wanted()) {
      plan.interim = [&](Results so_far) {
        add_context(so_far, plan);
        profile.sign(so_far);
        checkpoints.offer(so_far);
        if (publisher) publisher->push_interim(so_far);
      };
    }
    Measured measured = measure_with_progress(plan);
    Results& results = measured.results;
    add_context(results, plan);
    profile.sign(results);
    deliver(summary_of(results, plan), {{out, [&] { return to_json(results); }}});
    if (publisher) publisher->push_final(results);
    return measured.signal != 0 ? 128 + measured.signal : exit_code_of(results, plan);
  }

  PlanOptions shared_;
  std::string out_, push_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace hetbench
