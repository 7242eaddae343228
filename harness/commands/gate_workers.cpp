#include "commands/gate_workers.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/values.hpp"
#include "results/format.hpp"

namespace hetbench {

std::optional<ComparedWorkers> ComparedWorkers::open(const GateOptions& options) {
  const std::optional<Remote> host = first_named_host(options.plan.hosts);
  const bool has_candidate = !options.candidate.empty();
  // Where only one is a worker, opening the other says what is wrong with it.
  std::optional<UserWorker> baseline = open_if_worker("--baseline", options.baseline, host);
  if (!baseline && !(has_candidate && open_if_worker("--candidate", options.candidate, host))) return std::nullopt;
  if (!baseline) baseline = open_worker("--baseline", options.baseline, host);

  if (has_candidate) options.plan.given.refuse({"--contender"}, "when --baseline and --candidate are workers");
  if (!has_candidate && options.plan.workers.size() != 1) {
    throw UsageError("--baseline is a worker, so give the new build of it as --candidate");
  }
  ComparedWorkers both{{*baseline, has_candidate ? open_worker("--candidate", options.candidate, host)
                                                 : open_worker("--contender", options.plan.workers[0], host)}};
  add_compared_contenders(both.builds[0], both.builds[1]);
  return both;
}

Plan ComparedWorkers::plan(PlanOptions options) const {
  const auto is_offered = [&](const std::string& via) {
    return std::ranges::any_of(builds, [&](const UserWorker& build) {
      return std::ranges::count(build.offers.contenders, plain_name(via), &protocol::Offered::name) != 0;
    });
  };
  if (!options.given.has("--via")) std::erase_if(options.vias, std::not_fn(is_offered));
  if (const auto other = std::ranges::find_if_not(options.vias, is_offered); other != options.vias.end()) {
    throw UsageError(
        fmt::format("neither worker offers '{}'; see hetbench list --contender {}", *other, builds[1].path));
  }
  const bool named = !options.vias.empty();
  if (!named) options.vias = added_by({builds.begin(), builds.end()}, {}, name_hosts(options.hosts, false).size());
  options.workers.clear();
  Plan plan = make_plan(options);
  std::erase_if(plan.contenders, [](const Contender* one) { return !one->is_users; });
  plan.contenders_required = named;  // Otherwise the verdict names one that only one build has.
  return plan;
}

std::array<std::string, 2> ComparedWorkers::versions() const {
  const auto version_of = [](const UserWorker& build) {
    const std::string& library = build.offers.contenders.front().library;
    return library.empty() ? "unknown" : printable(library);
  };
  return {version_of(builds[0]), version_of(builds[1])};
}

std::vector<std::string> ComparedWorkers::notes() const {
  if (builds[0].offers.release == builds[1].offers.release) return {};
  return {printable(fmt::format("the workers were built with hetbench {} and {}, whose timed loops may differ",
                                builds[0].offers.release, builds[1].offers.release))};
}

}  // namespace hetbench
