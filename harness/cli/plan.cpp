#include "cli/plan.hpp"

#include <random>

#include <fmt/format.h>

#include "cli/values.hpp"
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
  if (texts.size() != 2) throw UsageError("--cpus takes two CPUs, one for each side, as in 0,1");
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
  if (options.devices.size() > ranks.size()) throw UsageError("--device takes one RDMA device, or one for each side");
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

}  // namespace

std::vector<Option> PlanOptions::declare(std::string_view default_via, std::string_view default_time) {
  return {
      {"--suite", "LIST", "What to measure; see hetbench list [latency,throughput,jitter]", &suites},
      {"--via", "LIST", fmt::format("Contenders, as stack/transport [{}]", default_via), &vias},
      {"--size", "LIST", "Message sizes: 8,4KiB,1MB, or 8..4MiB for powers of two [each suite's own]", &sizes},
      {"--memory", "KIND", "host: each stack's own allocator; heap: the caller's own memory [host]", &memory},
      {"--wait", "MODE", "spin, sleep or adaptive [spin]", &wait},
      {"--touch", "", "The sender writes and the receiver reads every payload", &touch},
      {"--rate", "N", "jitter: messages a second [25000, and fewer for large sizes]", &rate},
      {"--deadline", "TIME", "jitter: the time past which a round trip is late [100us]", &deadline},
      {"--cpus", "LIST", "The CPU of each side, as in 0,1 [two separate cores]", &cpus},
      {"--device", "LIST", "verbs: NAME[:PORT[:GID]], for both sides or for each [the first active]", &devices},
      {"--time", "TIME", fmt::format("The budget of the whole measurement [{}]", default_time), &time},
      {"--seed", "N", "Fixes the order of the slices [random]", &seed},
      {"--profile", "FILE", "A hardware profile, which supplies the options that are not given", &profile},
  };
}

Plan make_plan(const PlanOptions& options) {
  Plan plan;
  plan.suites = select("suite", options.suites, all_suites(),
                       [&](const SuiteInfo& one) { return options.suites.empty() && one.by_default; });
  for (const std::string& via : options.vias) add_fabric_contenders(plain_name(via));
  plan.contenders = select("contender", options.vias, all_contenders(),
                           [&](const Contender& one) { return options.vias.empty() || one.name == machine_floor; });
  plan.contenders_required = !options.vias.empty();
  plan.sizes = choose_sizes(options.sizes);
  if (!options.memory.empty()) plan.memory = choose("memory kind", options.memory, all_memory_kinds()).name;
  if (!options.wait.empty()) plan.wait = static_cast<Wait>(choose_index("way of waiting", options.wait, wait_names));
  plan.touch = options.touch;
  if (!options.rate.empty()) plan.rate = parse_rate(options.rate);
  if (!options.deadline.empty()) plan.deadline = parse_duration("--deadline", options.deadline);
  if (!options.time.empty()) plan.time = parse_duration("--time", options.time);
  plan.seed = options.seed.empty() ? std::random_device()() : parse_whole("--seed", options.seed);
  plan.ranks = place_ranks(options);
  return plan;
}

}  // namespace hetbench
