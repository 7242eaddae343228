#include "commands/workers.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/values.hpp"
#include "hosts/launcher.hpp"
#include "results/format.hpp"

namespace hetbench {
namespace {

void check_baselines(const UserWorker& worker) {
  for (const protocol::Offered& one : worker.offers.contenders) {
    if (one.baseline.empty() || std::ranges::count(all_contenders(), one.baseline, &Contender::name) != 0) continue;
    // It may be another worker's, which this run does without.
    if (why_bad_name(one.baseline).empty()) continue;
    throw UsageError(
        printable(fmt::format("{} gives {} the baseline '{:.60}', which is no contender; see hetbench list",
                              worker.path, one.name, one.baseline)));
  }
}

}  // namespace

std::optional<Remote> first_named_host(const HostOptions& options) {
  const std::vector<std::string> names = name_hosts(options, false);
  if (names.empty()) return std::nullopt;
  return reach(launcher_of(options), names.front());
}

std::vector<UserWorker> open_workers(const std::vector<std::string>& paths, const HostOptions& hosts) {
  std::vector<UserWorker> workers;
  for (const std::string& path : paths) {
    add_contenders(workers.emplace_back(open_worker("--contender", path, first_named_host(hosts))));
    check_baselines(workers.back());
  }
  return workers;
}

std::vector<std::string> added_by(const std::vector<UserWorker>& workers, const std::vector<std::string>& vias,
                                  std::size_t hosts) {
  const auto is_named = [&](const protocol::Offered& one) {
    return std::ranges::any_of(vias, [&](const std::string& via) { return plain_name(via) == one.name; });
  };
  std::vector<std::string> names;
  for (const UserWorker& worker : workers) {
    if (std::ranges::any_of(worker.offers.contenders, is_named)) continue;
    const std::size_t before = names.size();
    for (const protocol::Offered& one : worker.offers.contenders) {
      if (hosts < 2 || one.crosses_hosts) names.push_back(one.name);
    }
    if (names.size() != before) continue;
    throw UsageError(fmt::format("no contender of {} reaches another host; if one does, describe it with Reach::host",
                                 printable(worker.path)));
  }
  return names;
}

}  // namespace hetbench
