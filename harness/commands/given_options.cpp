#include "commands/given_options.hpp"

#include <fmt/format.h>

#include "contenders/fabric_choice.hpp"
#include "control/run.hpp"
#include "hosts/cluster.hpp"

namespace hetbench {
namespace {

/// One that ends in "@DEVICE" has chosen its own. Within a host, MPI and UCX choose shared memory.
bool takes_rdma_device(const Contender& one, const Plan& plan) {
  if (one.is_users || (plan.cluster && (one.name == "mpi/auto" || one.name == "ucx/auto"))) return true;
  return always_uses_adapter(one.name) && one.name.find('@') == std::string_view::npos;
}

}  // namespace

void GivenOptions::refuse(std::initializer_list<std::string_view> names, std::string_view why) const {
  for (const std::string_view name : names) {
    if (names_.contains(name)) throw UsageError(fmt::format("{} has no effect {}", name, why));
  }
}

void GivenOptions::refuse_all_but(std::initializer_list<std::string_view> names, std::string_view why) const {
  for (const std::string& name : names_) {
    if (std::ranges::count(names, name) == 0) refuse({name}, why);
  }
}

void GivenOptions::refuse_unused_by(const Plan& plan) const {
  const auto no_suite = [&](auto is_so) {
    return std::ranges::none_of(plan.suites, [&](const SuiteInfo* suite) { return is_so(*suite); });
  };
  if (no_suite([](const SuiteInfo& suite) { return suite.name == "jitter"; })) {
    refuse({"--rate", "--deadline"}, plan.flows.empty()
                                         ? "without the jitter suite; add it to --suite"
                                         : "on flows, which have their own, as in 64B@5kHz,deadline=500us");
    refuse({"--spikes"}, "without the jitter suite, the only one that records them; add it to --suite");
  }
  if (no_suite([](const SuiteInfo& suite) { return suite.shape == Shape::open_loop; })) {
    refuse({"--max-late"}, "without --flow or the jitter suite");
  }
  if (no_suite([](const SuiteInfo& suite) { return suite.shape == Shape::open_loop || suite.shape == Shape::times; })) {
    refuse({"--tail", "--tail-threshold"}, "on these suites, which time no single operation");
  }
  if (no_suite([&](const SuiteInfo& suite) { return !suite.fixed_size || suite.sizes == plan.sizes; })) {
    refuse({"--size"}, plan.flows.empty() ? "on these suites, whose size is fixed"
                                          : "on flows, which have their own, as in 64B@5kHz");
  }
  if (no_suite([](const SuiteInfo& suite) { return suite.has_payloads; })) {
    refuse({"--touch"}, "on these suites, which have no payloads");
  }
  if (Slice{.memory = plan.memory}.uses_device()) refuse({"--touch"}, "on device memory");
  if (std::ranges::none_of(plan.contenders, [&](const Contender* one) { return takes_rdma_device(*one, plan); })) {
    refuse({"--rdma-device"},
           "on these contenders; it is for those on an RDMA adapter, such as hetcomm/verbs, mpi/verbs and ucx/verbs");
  }
  if (plan.cluster && plan.cluster->hosts.size() >= 3) return;
  refuse({"--parallel"}, "with fewer than three hosts");
  if (plan.cpu_pairs.empty()) refuse({"--pairs"}, "with fewer than three hosts, unless the suite is cores");
}

}  // namespace hetbench
