#include "control/pace.hpp"

#include <algorithm>
#include <limits>

namespace hetbench {

struct Pace::Style {
  std::size_t builds;
  std::size_t least_rounds;
  double open_loop_messages;  ///< In a slice.
  bool open_loop_sits_out;    ///< Its slices are long, so beside other suites it takes one round in three.
  int age_over_cost;          ///< Workers serve for this many times what it took to start them,
  nanoseconds least_age;      ///< and for at least this long,
  std::size_t most_rounds_in_epoch;
};

namespace {

using namespace std::chrono_literals;

// Without --time, a run ends at whichever of these comes first.
constexpr nanoseconds default_time = 35s;
constexpr std::size_t default_rounds = 60;
constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

/// Results are saved between slices, so a slow rate must not make one long.
constexpr Pace::Seconds longest_slice = 20s;

/// A p99 in each round needs a thousand messages.
constexpr Pace::Style plain_run{.builds = 1,
                                .least_rounds = fewest_rounds,
                                .open_loop_messages = 1000,
                                .open_loop_sits_out = true,
                                .age_over_cost = 8,
                                .least_age = 1s,
                                .most_rounds_in_epoch = unlimited};

/// A comparison's evidence is counted in epochs, so it spends up to a third of its time on starting workers.
constexpr Pace::Style comparison{.builds = 2,
                                 .least_rounds = 1,
                                 .open_loop_messages = 50,
                                 .open_loop_sits_out = false,
                                 .age_over_cost = 2,
                                 .least_age = 0s,
                                 .most_rounds_in_epoch = 8};

/// A tail takes a hundred or more comparisons, of a thousand messages each, which is too many for short slices.
constexpr Pace::Style comparison_of_tails = [] {
  Pace::Style style = comparison;
  style.open_loop_messages = plain_run.open_loop_messages;
  return style;
}();

const Pace::Style& style_of(const Plan& plan) {
  if (!plan.comparison) return plain_run;
  return plan.comparison->judges_tails ? comparison_of_tails : comparison;
}

}  // namespace

Pace::Pace(const Plan& plan) : plan_(plan), style_(style_of(plan)), budget_(plan.time.value_or(default_time)) {}

std::size_t Pace::builds() const { return style_.builds; }

const std::vector<std::size_t>& Pace::sizes_of(const SuiteInfo& suite) const {
  return plan_.sizes.empty() || suite.fixed_size ? suite.sizes : plan_.sizes;
}

Slice Pace::slice_of(const SuiteInfo& suite, std::size_t size) const {
  Slice slice{.suite = std::string(suite.name), .size = size, .memory = plan_.memory, .touch = plan_.touch};
  slice.duration = plan_.comparison ? plan_.comparison->slice_time
                                    : std::clamp<nanoseconds>(time_per_case() / 100, 2ms, plan_.time ? 20ms : 5ms);
  // With two buffers, a receive is posted again while the reply is in flight. For a long message it matters more that
  // two can overflow a cache in which one fits. The builds of a comparison must run alike, and two is all that some
  // know.
  if (suite.ping_pong && size >= 256 * kibibyte && !plan_.comparison) slice.buffers = 1;
  if (suite.shape != Shape::open_loop) return slice;

  slice.rate = plan_.rate.value_or(std::clamp(5e8 / static_cast<double>(size), 1.0, 25'000.0));
  slice.deadline = plan_.deadline;
  // A short budget may be exceeded a little to get the messages, but not a lot.
  const nanoseconds allowance = nanoseconds(4s) / (sizes_of(suite).size() * entrants());
  const Seconds affordable = std::max<nanoseconds>(time_per_case(), allowance) / fewest_rounds;
  const Seconds wanted = std::min({Seconds(style_.open_loop_messages / slice.rate), affordable, longest_slice});
  slice.duration = std::chrono::ceil<nanoseconds>(std::max<Seconds>(wanted, slice.duration));
  return slice;
}

bool Pace::wants_round(std::size_t rounds_done, Seconds elapsed) const {
  if (rounds_done < style_.least_rounds) return true;
  return rounds_done < round_limit() && elapsed + elapsed / static_cast<double>(rounds_done) < budget_;
}

bool Pace::sits_out(const SuiteInfo& suite, std::size_t round) const {
  return style_.open_loop_sits_out && suite.shape == Shape::open_loop && plan_.suites.size() > 1 &&
         round >= fewest_rounds && round % 3 != 0;
}

// New processes get new pages, so that no one lucky or unlucky placement decides a case.
bool Pace::wants_new_workers(nanoseconds cost, nanoseconds age, std::size_t rounds) const {
  return age > std::max(style_.age_over_cost * cost, style_.least_age) || rounds >= style_.most_rounds_in_epoch;
}

Pace::Seconds Pace::time_left(double rounds, Seconds elapsed, Seconds in_slices) const {
  const auto until = [&](std::size_t total, Seconds spent) {
    return spent * (static_cast<double>(total) / rounds - 1);
  };
  const Seconds by_budget = std::min<Seconds>(budget_ - elapsed, until(round_limit(), elapsed));
  return std::max({by_budget, until(style_.least_rounds, in_slices), Seconds(0)});
}

std::size_t Pace::round_limit() const { return plan_.time ? unlimited : default_rounds; }

nanoseconds Pace::time_per_case() const {
  std::size_t cases = 0;
  for (const SuiteInfo* suite : plan_.suites) cases += sizes_of(*suite).size() * suite->variants.size() * entrants();
  return budget_ / cases;
}

}  // namespace hetbench
