#include "programs/batch.hpp"

#include <algorithm>
#include <cmath>

#include "programs/lockstep.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;

/// The library makes about 0.1 s of this.
constexpr std::chrono::duration<double> long_slice = 70ms;

/// A process has a bias of its own, which more repetitions in it do not remove. So it runs for about this long, or for
/// as long as it took to start if that is more.
constexpr std::chrono::duration<double> time_in_process = 6ms;
constexpr double most_repetitions = 64;

/// The library runs a benchmark for about this many times the time that it is asked for,
constexpr double overshoot = 1.5;
/// and this often before the first repetition: to warm up, and to choose the number of iterations.
constexpr std::size_t trial_runs = 2;

}  // namespace

std::optional<Observation> Benchmark::measure(std::uint64_t /*seed*/) {
  try {
    if (!pending_) batch_->run_for(*this);
  } catch (const std::exception& error) {
    end(CaseStatus::failed, error.what());
  }
  if (!pending_) return {};
  Case slice = *std::exchange(pending_, std::nullopt);
  if (length_ == SliceLength::brief) slice.spans = found_.first.spans;
  std::optional<Observation> observation = record(slice, length_);
  if (!observation) return {};
  observation->repetitions = slice.rounds;
  // Its author asked for the CPU time of the whole process, with MeasureProcessCPUTime.
  if (found_.name.find("/process_time") != std::string::npos) observation->cpu_ns = slice.metrics.at("cpu_ns");
  return observation;
}

void Benchmark::take_from(const GbenchProgram::Output& output) {
  const auto cases = output.cases.find(found_.name);
  if (!output.failure.empty()) {
    end(CaseStatus::failed, output.failure);
  } else if (cases != output.cases.end() && found_.occurrence < cases->second.size()) {
    pending_ = cases->second[found_.occurrence];
  } else {
    end(CaseStatus::failed, "the program ran it once, but not when it was asked for it again by name");
  }
}

bool Batch::add(Twins twins) {
  const std::size_t most = std::max(programs_.sides[0].batch_size(), programs_.sides[1].batch_size());
  const std::size_t bytes = twins[1]->found_.pattern.size();
  if (!fits_in_batch(members_.size(), pattern_bytes_, bytes, most)) return false;
  pattern_bytes_ += bytes;
  members_.push_back(twins);
  for (Benchmark* one : twins) one->batch_ = this;
  return true;
}

void Batch::begin_round(std::uint64_t seed, int cpu, const ProgramPair& pair) {
  for (const Twins& twins : members_) {
    if (twins[1]->live()) twins[0]->length_ = twins[1]->length_ = pair.length_for(twins[1]->so_far());
  }
  // The library chooses a number of iterations in steps. At one fixed time, a benchmark that lies on a step would
  // always get more of them in one program than in the other.
  const double variation = std::exp2(static_cast<double>(seed % 1000) / 1000 - 0.5);
  // Where a repetition is costly anyway, a longer slice makes it more exact for little.
  request_.min_time = variation * std::clamp(excess_.value_or(0s) / 4, shortest_slice, long_slice);
  request_.first_cpu = cpu;
  if (!excess_) return;
  const Seconds start_up = std::max(programs_.sides[0].start_up(), programs_.sides[1].start_up());
  const Seconds wanted = std::max(time_in_process, start_up / static_cast<double>(members_.size()));
  const double repetitions = wanted / (overshoot * request_.min_time + *excess_);
  request_.repetitions = static_cast<std::size_t>(std::clamp(repetitions, 1.0, most_repetitions));
}

void Batch::run_for(const Benchmark& wanted) {
  std::vector<Twins> chosen;
  const bool is_brief = wanted.length_ == SliceLength::brief;
  GbenchProgram::Request request = is_brief ? request_ : GbenchProgram::Request{{}, long_slice, 1, request_.first_cpu};
  for (const Twins& twins : members_) {
    if (!std::ranges::all_of(twins, &Benchmark::live) || (split_ && twins.at(wanted.side_) != &wanted)) continue;
    if ((twins[1]->length_ == SliceLength::brief) != is_brief) continue;
    chosen.push_back(twins);
    request.patterns.push_back(twins[1]->found_.pattern);
  }
  if (chosen.empty()) return;
  const Outputs outputs = run(request, wanted.side_);
  const std::string& failure = outputs[outputs[0].failure.empty() ? 1 : 0].failure;
  if (!failure.empty() && chosen.size() > 1) {
    warn("a run of several benchmarks failed, and each then ran alone: " + failure);
    split_ = true;
    return run_for(wanted);
  }
  for (const Twins& twins : chosen) {
    for (Benchmark* one : twins) one->take_from(outputs.at(one->side_));
  }
  if (!is_brief) return;
  const auto runs = static_cast<double>(chosen.size() * (request.repetitions + trial_runs));
  const Seconds excess = std::max(outputs[0].time, outputs[1].time) / runs - overshoot * request.min_time;
  excess_ = std::clamp(excess, Seconds(0), excess_.value_or(Seconds::max()));
}

Batch::Outputs Batch::run(const GbenchProgram::Request& request, std::size_t first) {
  if (programs_.overlap) {
    if (std::optional<Outputs> outputs = run_overlapping(request, first)) return *outputs;
    programs_.overlap = false;
  }
  Outputs outputs;
  for (const std::size_t side : {first, 1 - first}) outputs.at(side) = programs_.sides.at(side).run(request);
  return outputs;
}

// Each has run alone before. So if the first run together goes wrong, they probably compete for a port or a lock.
std::optional<Batch::Outputs> Batch::run_overlapping(const GbenchProgram::Request& request, std::size_t first) {
  const bool is_first_time = !std::exchange(has_overlapped_, true);
  const std::array<MemoryFile, 2> json;
  std::array<Launch, 2> launches;
  for (std::size_t side = 0; side < 2; ++side) {
    const GbenchProgram& program = programs_.sides.at(side);
    Launch& launch = launches.at(side) = program.launch_for(request, json.at(side));
    if (is_first_time) launch.limit = std::min(launch.limit, 2s + 10 * program.longest_run());
  }
  const Lockstep done = run_in_lockstep(launches, first);
  programs_.code_pages.move(done.code);
  Outputs outputs{programs_.sides[0].output_of(done.exits[0], json[0]),
                  programs_.sides[1].output_of(done.exits[1], json[1])};
  const bool has_fault = outputs[0].has_fault() || outputs[1].has_fault();
  if (has_fault ? !is_first_time : !done.was_hindered) return outputs;
  warn(has_fault ? "a program failed while the other was alive, so they took turns as with --no-overlap"
                 : "a program writes much to standard error, so they took turns as with --no-overlap");
  return {};
}

void Batch::warn(const std::string& warning) {
  for (const Twins& twins : members_) twins[1]->warn(warning);
}

}  // namespace hetbench
