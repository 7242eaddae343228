#include "worker/real_time.hpp"

#include <algorithm>

namespace hetbench {

std::vector<int> cpus_beside(const protocol::Start& start, std::size_t rank) {
  std::vector<int> beside;
  for (std::size_t other = 0; other < start.cpus.size(); ++other) {
    if (start.machines.empty() || start.machines.at(other) == start.machines.at(rank))
      beside.push_back(start.cpus[other]);
  }
  return beside;
}

RealTimeGuard::RealTimeGuard(const protocol::Start& start, std::size_t rank) {
  const Priority priority = start.scheduling.priority.value_or(own_priority());
  if (!priority.is_real_time()) return;
  const std::vector<int> beside = cpus_beside(start, rank);
  polls_ = start.wait != Wait::sleep;
  const std::string at_it =
      std::string("at the ") + (start.scheduling.priority ? "" : "inherited ") + "priority " + priority.name() + ", ";
  has_every_cpu_ = are_all_ordinary_cpus(beside);
  if (has_every_cpu_ && start.wait != Wait::sleep) {
    throw std::runtime_error(at_it +
                             "workers that spin on every CPU would lock you out of the machine; give --wait sleep, or "
                             "leave a CPU free, as with --cpus 0,0 --wait adaptive");
  }
  if (start.wait == Wait::spin && std::ranges::count(beside, start.cpus.at(rank)) > 1) {
    throw std::runtime_error(at_it + "a worker that spins would starve the other on its CPU; give --wait adaptive");
  }
  if (has_every_cpu_) limit_real_time_spinning(std::chrono::milliseconds(500));
}

void RealTimeGuard::admit(const Slice& slice, bool has_free_cpu) const {
  if (polls_ && !has_free_cpu && slice.interval.count() != 0) {
    throw Unsupported(
        "at a real-time priority, workers that poll would starve a continuous run's reports; let hetbench use one more "
        "CPU, or give --wait sleep");
  }
  if (polls_ && !slice.cpus.empty() && are_all_ordinary_cpus(slice.cpus))
    throw Unsupported("at a real-time priority, this pair would poll on every CPU; give --wait sleep");
  if (!has_every_cpu_ || (slice.suite != "flows" && slice.suite != "loaded")) return;
  throw Unsupported("this suite polls, and at a real-time priority needs a CPU left free; on two, give --cpus 0,0");
}

}  // namespace hetbench
