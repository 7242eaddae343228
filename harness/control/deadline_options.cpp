#include "control/deadline_options.hpp"

#include <cmath>

#include <fmt/format.h>

#include "base/values.hpp"
#include "results/format.hpp"

namespace hetbench {
namespace {

/// The time of each message of a slice is kept until its end.
constexpr double highest_rate = 1e6;

double parse_flow_rate(std::string_view text) {
  const std::optional<double> rate = rate_in(text);
  if (rate && *rate <= highest_rate) return *rate;
  throw UsageError(fmt::format("bad rate '{}' of a flow; give from 1 Hz to 1 MHz, as in 200Hz or 5kHz", text));
}

Flow parse_flow(std::string_view text) {
  const std::size_t comma = std::min(text.find(','), text.size());
  const std::size_t at = text.substr(0, comma).find('@');
  const std::size_t equals = text.find('=', comma);
  const bool has_deadline = comma != text.size();
  if (at == std::string_view::npos || text.find("..") != std::string_view::npos ||
      (has_deadline && (equals == std::string_view::npos || text.find(',', comma + 1) != std::string_view::npos))) {
    throw UsageError(fmt::format(
        "bad flow '{}'; give SIZE@RATE, as in 2MiB@200Hz or 64B@5kHz,deadline=500us, and one --flow for each", text));
  }
  if (has_deadline)
    choose_index("setting of a flow", plain_name(text.substr(comma + 1, equals - comma - 1)), {"deadline"});
  if (const std::string doubt = doubt_about_size(text.substr(0, at)); !doubt.empty())
    throw UsageError("bad size of a flow: " + doubt);
  Flow flow{.size = parse_sizes({std::string(text.substr(0, at))}).front(),
            .rate = parse_flow_rate(text.substr(at + 1, comma - at - 1))};
  flow.deadline =
      has_deadline ? parse_duration("deadline", text.substr(equals + 1)) : nanoseconds(std::llround(1e9 / flow.rate));
  return flow;
}

}  // namespace

std::vector<Flow> parse_flows(const std::vector<std::string>& texts) {
  if (texts.size() > most_flows) throw UsageError(fmt::format("more than the limit of {} flows", most_flows));
  std::vector<Flow> flows;
  std::ranges::transform(texts, std::back_inserter(flows), parse_flow);
  return flows;
}

std::string format_flows(const std::vector<Flow>& flows) {
  std::vector<std::string> texts;
  texts.reserve(flows.size());
  for (const Flow& flow : flows) {
    std::string size = format_size(flow.size);
    std::erase(size, ' ');
    texts.push_back(fmt::format("{}@{:.10g}Hz,deadline={:.10g}us", size, flow.rate,
                                static_cast<double>(flow.deadline.count()) / 1e3));
  }
  return fmt::format("{}", fmt::join(texts, " "));
}

Priority parse_priority(std::string_view text) {
  const std::string name = plain_name(text);
  if (name == "normal") return {};
  for (int level = 1; level <= 99; ++level) {
    if (name == std::to_string(level)) return {SCHED_FIFO, level};
    for (const int policy : {SCHED_FIFO, SCHED_RR}) {
      if (const Priority priority{policy, level}; priority.name() == name) return priority;
    }
  }
  throw UsageError(fmt::format("bad priority '{}'; give fifo:N or rr:N, with N from 1 to 99, or normal", text));
}

}  // namespace hetbench
