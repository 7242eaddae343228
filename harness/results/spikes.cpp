#include "results/spikes.hpp"

#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "results/format.hpp"
#include "results/timestamp.hpp"

namespace hetbench {
namespace {

using Counts = std::map<std::string, double>;

double get(const Counts& side, const char* name) { return side.contains(name) ? side.at(name) : 0; }

/// How much of a spike each cause accounts for on one side, by the place of the cause. The counts are of a window that
/// is longer than the spike, so what an undisturbed worker would have counted in it is left out.
std::array<double, all_causes.size() - 1> evidence_in(const Counts& side, double length_ns, bool spins,
                                                      double usually_queued_ns) {
  constexpr double usual_wake_ns = 5e3, stolen_resolution_ns = 10e6;
  const auto count = [&](const char* name) { return get(side, name); };
  const auto when = [](bool holds, double ns) { return holds ? ns : 0; };
  const bool slept = count("sleeps") > 0;
  const bool was_preempted = count("preemptions") > 0;
  const double queued_ns = count("queued_ns") - std::max(count("sleeps") * usual_wake_ns, usually_queued_ns);
  const double absent_ns = count("window_ns") - count("running_ns") - count("queued_ns");
  // The CPU's count rises a tick at a time, and so says nothing of a short spike.
  // Nor does one tick, if it may have fallen anywhere in a much longer window.
  const double counted_ns = count("stolen_ns") - when(count("cpu_window_ns") > 10 * length_ns, stolen_resolution_ns);
  const double stolen_ns = slept ? when(length_ns > stolen_resolution_ns / 2, counted_ns) : absent_ns;
  const bool has_burst = count("interrupts") > 2 * count("usual_interrupts") + 20;
  return {when(count("stops") > 0, length_ns),
          when(was_preempted || slept, count("throttled_ns")),
          when(was_preempted, queued_ns),
          when(!was_preempted, queued_ns),
          when(count("major_faults") > 0 || count("faults") * 20e3 > length_ns, length_ns),
          when(spins && slept, absent_ns),
          stolen_ns,
          when(!spins, count("running_ns") - (count("window_ns") - length_ns)),
          when(has_burst, length_ns)};
}

/// Two workers on one CPU wait for each other all the time.
double usually_queued_ns(const Spike& spike, const Case& one, std::size_t side) {
  if (spike.sides.size() != 2 || side >= one.cpu.size() || one.cpu[side].wall_seconds <= 0) return 0;
  const double share = one.cpu[side].queued_seconds / one.cpu[side].wall_seconds;
  return std::min(share * get(spike.sides[side], "window_ns"), get(spike.sides[1 - side], "running_ns"));
}

std::string side_name(std::size_t side, const Case& one) {
  const std::string& host = side == 0 ? one.source : one.target;
  return (side == 0 ? "sender" : "responder") + (host.empty() ? "" : " on " + host);
}

}  // namespace

// The first cause that accounts for a third of the spike, on the side where it accounts for most. A few preemptions of
// the one side must not hide that the other was stopped for far longer, so a later cause wins if it has twice as much.
Diagnosis diagnose(const Spike& spike, const Case& one) {
  std::vector<std::array<double, all_causes.size() - 1>> evidence;
  evidence.reserve(spike.sides.size());
  for (std::size_t side = 0; side < spike.sides.size(); ++side) {
    evidence.push_back(
        evidence_in(spike.sides[side], spike.length_ns, one.wait == "spin", usually_queued_ns(spike, one, side)));
  }
  Diagnosis best;
  double needed_ns = spike.length_ns / 3;
  for (std::size_t cause = 0; cause + 1 < all_causes.size(); ++cause) {
    const auto most = std::ranges::max_element(evidence, {}, [&](const auto& side) { return side[cause]; });
    if (most == evidence.end() || (*most)[cause] <= needed_ns) continue;
    best = {&all_causes[cause], most - evidence.begin()};
    needed_ns = 2 * (*most)[cause];
    if (needed_ns >= spike.length_ns) break;
  }
  return best;
}

std::string describe_cause(const Spike& spike, const Case& one) {
  const auto [cause, side] = diagnose(spike, one);
  return (side ? side_name(*side, one) + ": " : "") + std::string(cause->meaning);
}

std::string describe_counts(const Counts& side) {
  Row parts;
  const auto add_count = [&](const char* name, std::string_view noun) {
    const double count = get(side, name);
    if (count > 0) parts.push_back(fmt::format("{:.0f} {}{}", count, noun, count == 1 ? "" : "s"));
  };
  const auto add_time = [&](const char* name, std::string_view what) {
    if (get(side, name) > 0) parts.push_back(fmt::format("{} {}", format_figure(name, side.at(name)), what));
  };
  add_count("stops", "stop");
  add_count("preemptions", "preemption");
  add_time("queued_ns", "queued");
  add_count("faults", "fault");
  std::string text = fmt::format("{}", fmt::join(std::exchange(parts, {}), ", "));
  add_time("throttled_ns", "throttled");
  add_time("stolen_ns", "stolen");
  add_count("interrupts", "interrupt");
  if (parts.empty()) return text;
  return fmt::format("{}{}in {}: {}", text, text.empty() ? "" : "; ", format_figure("_ns", get(side, "cpu_window_ns")),
                     fmt::join(parts, ", "));
}

std::string time_of(const Spike& spike) {
  constexpr double latest_us = 253e15;  // The year 9987.
  const long long us = std::llround(std::min(spike.unix_ns / 1e3, latest_us));
  std::string text = format_timestamp(static_cast<std::time_t>(us / 1'000'000));
  return text.insert(text.size() - 1, fmt::format(".{:06}", us % 1'000'000));
}

std::string spikes_table(const std::vector<const Case*>& cases) {
  std::vector<Row> rows{{"contender", "after", "time", "length", "messages", "cause", "counted there"}};
  const Case* watched = nullptr;
  for (const Case* one : cases) {
    if (!one->has_figures() || !one->metrics.contains("spike_threshold_ns")) continue;
    watched = one;
    std::vector<Spike> worst = one->spikes;
    std::ranges::sort(worst, std::greater(), &Spike::length_ns);
    worst.resize(std::min<std::size_t>(worst.size(), cases.size() > 3 ? 2 : 5));
    for (const Spike& spike : worst) {
      const std::size_t side = diagnose(spike, *one).side.value_or(0);
      rows.push_back({one->via, fmt::format("{:.3f} s", spike.due_ns / 1e9), time_of(spike),
                      format_figure("_ns", spike.length_ns), std::to_string(spike.messages),
                      describe_cause(spike, *one),
                      side < spike.sides.size() ? describe_counts(spike.sides[side]) : ""});
    }
  }
  if (watched == nullptr) return {};
  const std::string threshold = format_figure("_ns", watched->metrics.at("spike_threshold_ns"));
  if (rows.size() == 1) return fmt::format("No round trip took over {}.\n\n", threshold);
  return fmt::format("The worst spikes over {}:\n{}\n", threshold,
                     align(rows, {"contender", "cause", "counted there"}));
}

}  // namespace hetbench
