#include "cli/plan.hpp"

#include <random>

#include <fmt/format.h>

#include "cli/values.hpp"
#include "hosts/schedule.hpp"
#include "hosts/seating.hpp"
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

std::vector<int> choose_cpus(const std::vector<std::string>& texts) {
  if (texts.empty()) return default_cpus(2);
  const std::vector<int> allowed = allowed_cpus();
  std::vector<int> cpus;
  for (const std::string& text : texts) {
    const auto cpu = std::ranges::find(allowed, parse_whole("--cpus", text));
    if (cpu == allowed.end()) {
      throw UsageError(fmt::format("no CPU '{}' here; choose from {}", text, fmt::join(allowed, ", ")));
    }
    cpus.push_back(*cpu);
  }
  return cpus;
}

std::vector<Placement> place_ranks(const PlanOptions& options) {
  std::vector<Placement> ranks;
  for (const int cpu : choose_cpus(options.cpus)) ranks.push_back({{own_executable()}, cpu});
  if (options.devices.size() > ranks.size())
    throw UsageError("--rdma-device takes one RDMA device, or one for each side");
  for (std::size_t rank = 0; rank < ranks.size() && !options.devices.empty(); ++rank) {
    ranks[rank].device = trim(options.devices[rank % options.devices.size()]);
  }
  return ranks;
}

std::vector<std::size_t> choose_sizes(const std::vector<std::string>& texts) {
  std::vector<std::size_t> sizes = parse_sizes(texts);
  // Each side has two buffers for each direction. Past that, the kernel would kill something, perhaps not a worker.
  if (const std::size_t most = physical_memory() / 10; !sizes.empty() && sizes.back() > most) {
    throw UsageError(fmt::format("bad size '{}'; this machine has memory for messages of up to {} MiB",
                                 format_size(sizes.back()), most / mebibyte));
  }
  return sizes;
}

std::size_t parse_count(std::string_view option, std::string_view text) {
  const std::uint64_t count = parse_whole(option, text);
  if (count == 0) throw UsageError(fmt::format("bad {} '{}'; give a whole number from 1 up", option, text));
  return count;
}

std::shared_ptr<Cluster> open_cluster(const std::vector<std::string>& names, const PlanOptions& options) {
  // Past that, all pairs take longer than anyone expects of a default.
  constexpr std::size_t most_in_all_pairs = 64, links_in_sample = 8;
  auto cluster = std::make_shared<Cluster>();
  cluster->pairs = names.size() <= most_in_all_pairs || trim(options.pairs) == "all"
                       ? all_pairs(names.size())
                       : names.size() * links_in_sample / 2;
  if (!options.pairs.empty() && trim(options.pairs) != "all") cluster->pairs = parse_count("--pairs", options.pairs);
  if (!options.parallel.empty()) cluster->parallel = parse_count("--parallel", options.parallel);
  if (options.devices.size() > 1 && options.devices.size() != names.size()) {
    throw UsageError("--rdma-device takes one RDMA device, or one for each host");
  }
  for (const std::string& cpu : options.cpus) cluster->cpus.push_back(static_cast<int>(parse_whole("--cpus", cpu)));
  cluster->hosts = open_hosts(names, options.hosts);
  for (std::size_t at = 0; at < names.size(); ++at) {
    Host& host = cluster->hosts[at];
    if (!options.devices.empty()) host.device = trim(options.devices[at % options.devices.size()]);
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
  if (hosts > 2) return one.name == "hetcomm/tcp" || one.name == "hetcomm/udp" || one.name == "hetcomm/verbs";
  return hosts == 2 ? one.crosses_hosts() : one.name != "hetcomm/auto";
}

bool is_run_by_default(const SuiteInfo& one, std::size_t hosts) {
  // A link may be bad in one direction only.
  return hosts > 2 ? one.name == "latency" || one.name == "throughput" || one.name == "bidirectional" : one.by_default;
}

}  // namespace

std::vector<Option> PlanOptions::declare(std::string_view default_via, std::string_view default_time) {
  std::vector<Option> all{
      {"--suite", "LIST", "What to measure; see hetbench list [latency,throughput,jitter]", &suites},
      {"--via", "LIST", fmt::format("Contenders, as stack/transport [{}]", default_via), &vias},
      {"--size", "LIST", "Message sizes: 8,4KiB,1MB, or 8..4MiB for powers of two [each suite's own]", &sizes},
      {"--memory", "KIND", "host, heap, cuda, opencl@gpu, ...; host:cuda for unlike ends; see hetbench list [host]",
       &memory},
      {"--wait", "MODE", "spin, sleep or adaptive [spin]", &wait},
      {"--touch", "", "The sender writes and the receiver reads every payload [on; or as the profile says]", &touch},
      {"--no-touch", "", "Neither does, as in the OSU benchmarks", &no_touch},
      {"--rate", "N", "jitter: messages a second [25000, and fewer for large sizes]", &rate},
      {"--deadline", "TIME", "jitter: the time past which a round trip is late [100us]", &deadline},
      {"--cpus", "LIST", "The CPU of each side, as in 0,1 [two separate cores]", &cpus},
      {"--rdma-device", "LIST", "NAME[:PORT[:GID]], for both sides or for each [the first active]", &devices},
      {"--time", "TIME", fmt::format("The budget of the whole measurement [{}]", default_time), &time},
      {"--seed", "N", "Fixes the order of the slices [random]", &seed},
      {"--profile", "FILE", "A hardware profile, which supplies the options that are not given", &profile},
      {"--pairs", "N", "Among many hosts: a sample of this many pairs, or all [all, up to 64 hosts]", &pairs},
      {"--parallel", "N", "Among many hosts: pairs at once [32, or as many as have cores]", &parallel},
  };
  const std::vector<Option> of_hosts = hosts.declare();
  all.insert(all.end() - 2, of_hosts.begin(), of_hosts.end());
  return all;
}

Plan make_plan(const PlanOptions& options) {
  Plan plan;
  for (const std::string& via : options.vias) add_fabric_contenders(plain_name(via));
  const auto named =
      select("contender", options.vias, all_contenders(), [](const Contender& /*one*/) { return false; });
  const auto local = std::ranges::find_if_not(named, &Contender::crosses_hosts);
  const std::vector<std::string> hosts = name_hosts(options.hosts, local == named.end());
  if (hosts.size() > 1 && local != named.end()) {
    throw UsageError(fmt::format("{} does not reach another host; leave it out, or name one host", (*local)->name));
  }
  plan.suites = select("suite", options.suites, all_suites(), [&](const SuiteInfo& one) {
    return options.suites.empty() && is_run_by_default(one, hosts.size());
  });
  plan.contenders = select("contender", options.vias, all_contenders(), [&](const Contender& one) {
    return (options.vias.empty() && takes_part_by_default(one, hosts.size())) ||
           (hosts.size() < 2 && one.name == machine_floor);
  });
  plan.contenders_required = !options.vias.empty();
  plan.sizes = choose_sizes(options.sizes);
  if (!options.memory.empty()) plan.memory = parse_memory(options.memory, memory_kind_names());
  if (!options.wait.empty()) plan.wait = static_cast<Wait>(choose_index("way of waiting", options.wait, wait_names));
  plan.wait_chosen = !options.wait.empty();
  // A profile's budgets were set without touching unless it says otherwise. The CPU cannot touch a device's memory.
  plan.touch =
      (options.touch || options.profile.empty()) && !options.no_touch && !Slice{.memory = plan.memory}.uses_device();
  if (!options.rate.empty()) plan.rate = parse_rate(options.rate);
  if (!options.deadline.empty()) plan.deadline = parse_duration("--deadline", options.deadline);
  if (!options.time.empty()) plan.time = parse_duration("--time", options.time);
  plan.seed = options.seed.empty() ? std::random_device()() : parse_whole("--seed", options.seed);
  if (!options.cpus.empty() && options.cpus.size() != 2)
    throw UsageError("--cpus takes two CPUs, one for each side, as in 0,1");
  if (!hosts.empty()) {
    plan.cluster = open_cluster(hosts, options);
    Seating seating;
    plan.ranks = {seating.seat(plan.cluster->hosts.front()), seating.seat(plan.cluster->hosts.back())};
    return plan;
  }
  plan.ranks = place_ranks(options);
  if (const std::vector<int> cpus = default_cpus(allowed_cpus().size()); options.cpus.empty() && cpus.size() > 2) {
    plan.spare_cpus.assign(cpus.begin() + 2, cpus.end());
  }
  return plan;
}

}  // namespace hetbench
