#include "commands/plan.hpp"

#include <random>

#include <fmt/format.h>

#include "base/values.hpp"
#include "commands/watching.hpp"
#include "commands/workers.hpp"
#include "contenders/rdma_device.hpp"
#include "control/load.hpp"
#include "control/rehearsal.hpp"
#include "hosts/cpu_allocator.hpp"
#include "hosts/schedule.hpp"
#include "machine/machine.hpp"
#include "results/table.hpp"

namespace hetbench {
namespace {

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

std::vector<const Contender*> named_contenders(const std::vector<std::string>& vias) {
  try {
    return select("contender", vias, all_contenders(), [](const Contender& /*one*/) { return false; });
  } catch (const UsageError& unknown) {
    throw UsageError(fmt::format("{}; for one of your own, give its worker as --contender PATH", unknown.what()));
  }
}

std::vector<int> choose_cpus(const std::vector<std::uint64_t>& given) {
  if (given.empty()) return default_cpus(2);
  std::vector<int> cpus;
  std::ranges::transform(given, std::back_inserter(cpus), checked_cpu);
  cpus.resize(2);
  return cpus;
}

std::string checked_device(const std::string& given) try {
  std::string text(trim(given));
  RdmaDevice::parse(text);
  return text;
} catch (const std::invalid_argument& cause) {
  throw UsageError(fmt::format("bad --rdma-device '{}'; {}", given, cause.what()));
}

std::vector<Placement> place_ranks(const PlanOptions& options) {
  std::vector<Placement> ranks;
  for (const int cpu : choose_cpus(options.cpus)) ranks.push_back({{own_executable()}, cpu});
  if (options.devices.size() > ranks.size())
    throw UsageError("--rdma-device takes one RDMA device, or one for each side");
  for (std::size_t rank = 0; rank < ranks.size() && !options.devices.empty(); ++rank) {
    ranks[rank].device = checked_device(options.devices[rank % options.devices.size()]);
  }
  return ranks;
}

void check_sizes(const std::vector<std::size_t>& sizes) {
  // Each side has two buffers for each direction. Past that, the kernel would kill something, perhaps not a worker.
  if (const std::size_t most = physical_memory() / 10; !sizes.empty() && sizes.back() > most) {
    throw UsageError(fmt::format("bad size '{}'; this machine has memory for messages of up to {} MiB",
                                 format_size(sizes.back()), most / mebibyte));
  }
}

std::shared_ptr<Cluster> open_cluster(const std::vector<std::string>& names, const PlanOptions& options) {
  // Past that, all pairs take longer than anyone expects of a default.
  constexpr std::size_t most_in_all_pairs = 64, links_in_sample = 8;
  auto cluster = std::make_shared<Cluster>();
  const std::size_t usual =
      names.size() <= most_in_all_pairs ? all_pairs(names.size()) : names.size() * links_in_sample / 2;
  cluster->pairs = std::min(options.pairs.value_or(usual), all_pairs(names.size()));
  cluster->parallel = options.parallel.value_or(0);
  if (options.devices.size() > 1 && options.devices.size() != names.size()) {
    throw UsageError("--rdma-device takes one RDMA device, or one for each host");
  }
  for (const std::uint64_t cpu : options.cpus) cluster->cpus.push_back(static_cast<int>(cpu));
  cluster->hosts = open_hosts(names, options.hosts);
  // A worker knows only its own pair, so pairs that shared a machine could take all its CPUs between them.
  const auto shares_machine = [&](const Host& host) {
    const auto same = [&](const Host& other) { return other.survey.machine == host.survey.machine; };
    return std::ranges::count_if(cluster->hosts, same) > 1;
  };
  if (options.scheduling.priority.value_or(own_priority()).is_real_time() &&
      std::ranges::any_of(cluster->hosts, shares_machine))
    cluster->parallel = 1;
  for (std::size_t at = 0; at < names.size(); ++at) {
    Host& host = cluster->hosts[at];
    if (!options.devices.empty()) host.device = checked_device(options.devices[at % options.devices.size()]);
    // Among two hosts each has one side; among more, any may have either.
    for (std::size_t side = 0; side < cluster->cpus.size(); ++side) {
      if ((names.size() == 2 && side != at) || std::ranges::count(host.survey.cpus, cluster->cpus[side]) != 0) continue;
      throw UsageError(fmt::format("no CPU '{}' on {}; choose from {}", options.cpus[side], names[at],
                                   fmt::join(host.survey.cpus, ", ")));
    }
  }
  return cluster;
}

bool takes_part_by_default(const Contender& one, std::size_t hosts) {
  if (one.needs_naming) return false;
  if (hosts > 2) return one.name == "hetcomm/tcp" || one.name == "hetcomm/udp" || one.name == "hetcomm/verbs";
  return hosts == 2 ? one.crosses_hosts() : one.name != "hetcomm/auto";
}

bool is_run_by_default(const SuiteInfo& one, std::size_t hosts) {
  // A link may be bad in one direction only.
  return hosts > 2 ? one.name == "latency" || one.name == "throughput" || one.name == "bidirectional" : one.by_default;
}

/// Flows bring their suite with them. Those of a profile run beside its suites, and give way to a typed --suite.
std::vector<const SuiteInfo*> choose_suites(const PlanOptions& options, std::size_t hosts) {
  std::vector<std::string> names = options.suites;
  const bool is_typed = options.given.has("--flow");
  if (options.continuous && !options.given.has("--suite") && (names.empty() || options.given.has("--continuous")))
    names = {"jitter"};
  if (is_typed && !options.given.has("--suite")) names.clear();
  if (is_typed || (!options.flows.empty() && !options.given.has("--suite") && !options.given.has("--continuous")))
    names.emplace_back("flows");
  std::vector<const SuiteInfo*> suites = select("suite", names, all_suites(), [&](const SuiteInfo& one) {
    return names.empty() && is_run_by_default(one, hosts);
  });
  if (options.flows.empty() && std::ranges::any_of(suites, runs_flows)) {
    throw UsageError("the flows suite needs a --flow, such as 64B@5kHz,deadline=500us");
  }
  return suites;
}

void place(Plan& plan, const std::vector<std::string>& hosts, const PlanOptions& options) {
  if (options.cpus.size() == 1 || (options.cpus.size() > 2 && !lists_cpus_to_map(plan, options)))
    throw UsageError(
        "--cpus takes two CPUs, one for each side, as in 0,1; or, for the cores suite alone, those to map");
  if (!hosts.empty()) {
    plan.cluster = open_cluster(hosts, options);
    plan.ranks = CpuAllocator().place_pair(*plan.cluster, 0, hosts.size() - 1);
    return;
  }
  plan.ranks = place_ranks(options);
  if (const std::vector<int> cpus = default_cpus(allowed_cpus().size()); options.cpus.empty() && cpus.size() > 2) {
    plan.spare_cpus.assign(cpus.begin() + 2, cpus.end());
  }
}

/// Tries the priority, the locked memory and the load, so that a refusal comes before anything is measured.
void try_conditions(const Plan& plan) {
  if (plan.scheduling.is_asked_for() || (!plan.cluster && own_priority().is_real_time())) {
    const std::string refusal = why_refused(plan.scheduling, plan.ranks, plan.wait);
    if (!refusal.empty()) throw UsageError(refusal);
  }
  const Load trial(plan.load, places_of(plan));
}

}  // namespace

std::vector<Placement> places_of(const Plan& plan) {
  if (!plan.cluster) return plan.ranks;
  std::vector<Placement> places;
  for (const Host& host : plan.cluster->hosts) places.push_back({.command = {host.program}, .remote = host.remote});
  return places;
}

int checked_cpu(std::uint64_t cpu) {
  const std::vector<int> allowed = allowed_cpus();
  const auto found = std::ranges::find_if(allowed, [&](int one) { return std::cmp_equal(one, cpu); });
  if (found != allowed.end()) return *found;
  throw UsageError(fmt::format("no CPU '{}' here; choose from {}", cpu, fmt::join(allowed, ", ")));
}

Plan make_plan(const PlanOptions& options) {
  Plan plan;
  const std::vector<UserWorker> workers = open_workers(options.workers, options.hosts);
  for (const std::string& via : options.vias) add_fabric_contenders(plain_name(via));
  const std::vector<const Contender*> named = named_contenders(options.vias);
  const auto local = std::ranges::find_if_not(named, &Contender::crosses_hosts);
  const std::vector<std::string> hosts = name_hosts(options.hosts, local == named.end());
  if (hosts.size() > 1 && local != named.end()) {
    throw UsageError(fmt::format("{} does not reach another host; leave it out, or name one host", (*local)->name));
  }
  plan.suites = choose_suites(options, hosts.size());
  const std::vector<std::string> added = added_by(workers, options.vias, hosts.size());
  const bool has_usual_contenders = options.vias.empty() && !std::ranges::all_of(plan.suites, maps_cpus);
  plan.contenders = select("contender", options.vias, all_contenders(), [&](const Contender& one) {
    if (one.is_users) return std::ranges::count(added, one.name) != 0;
    if (options.continuous) return false;
    return (has_usual_contenders && takes_part_by_default(one, hosts.size())) ||
           (hosts.size() < 2 && one.name == machine_floor);
  });
  plan.contenders_required = !options.vias.empty() || options.continuous;
  check_sizes(options.sizes);
  plan.sizes = options.sizes;
  if (std::ranges::any_of(plan.suites, runs_flows)) plan.flows = options.flows;
  std::size_t flows_size = 0;
  for (const Flow& flow : plan.flows) flows_size += flow.size;
  check_sizes({flows_size});
  if (!options.memory.empty()) plan.memory = parse_memory(options.memory, memory_kind_names());
  plan.wait = options.wait.value_or(plan.wait);
  plan.wait_chosen = options.wait.has_value();
  // A profile's budgets were set without touching unless it says otherwise. The CPU cannot touch a device's memory.
  plan.touch = (options.touch || options.profile.file.empty()) && !options.no_touch &&
               !Slice{.memory = plan.memory}.uses_device();
  plan.rate = options.rate;
  plan.deadline = options.deadline.value_or(plan.deadline);
  plan.time = options.time;
  plan.seed = options.seed.value_or(std::random_device()());
  plan.scheduling = options.scheduling;
  plan.load = options.load;
  plan.is_continuous = options.continuous;
  plan.spike_threshold = options.spikes.value_or(nanoseconds());
  place(plan, hosts, options);
  check_continuous(plan);
  if (std::ranges::any_of(plan.suites, maps_cpus)) plan_cpu_map(plan, options);
  try_conditions(plan);
  return plan;
}

}  // namespace hetbench
