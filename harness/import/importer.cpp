#include "import/importer.hpp"

#include <array>

#include <fmt/format.h>

namespace hetbench::importing {

Invocation Findings::invocation(const Line& first, std::string_view program) {
  const Lines above(std::min(unsearched_, &first), &first);
  for (const Line& line : above) update(environment_, line);
  const Invocation found(above, program);
  unsearched_ = &first;
  Invocation& last = loops_[program];
  if (!found.empty() || !last.repeats()) last = found;
  last.environment = environment_;
  return last;
}

void Findings::leave_out(Lines lines, std::string_view cause) {
  notes.push_back(lines.front().about(fmt::format("left out, since {}", cause)));
  for (const Line& line : lines) accounted.insert(&line);
}

void add_command(Settings& settings, const Invocation& invocation, Invocation::Names size_options) {
  settings.insert(invocation.environment.begin(), invocation.environment.end());
  if (!invocation.empty()) settings["command"] = invocation.text_without(size_options);
}

Case case_of(Verb verb, Pattern pattern, std::string via, std::string tool) {
  constexpr std::array<std::array<const char*, 3>, 4> suites{{{"latency", "throughput", "bidirectional"},
                                                              {"write_latency", "write", "write_bidirectional"},
                                                              {"read", "read_stream", "read_bidirectional"},
                                                              {"atomic", "atomic_stream", "atomic_bidirectional"}}};
  const bool one_way = verb == Verb::send || verb == Verb::write;
  return {.suite = suites.at(static_cast<std::size_t>(verb)).at(static_cast<std::size_t>(pattern)),
          .via = std::move(via),
          .locality = "unknown",
          .wait = "unknown",
          .spans = pattern == Pattern::both_ways ? "a stream each way, summed"
                   : pattern == Pattern::stream  ? "a stream"
                   : one_way                     ? "half a round trip"
                                                 : "the whole operation",
          .tool = std::move(tool)};
}

void set_pairs(Case& model, double pairs) {
  if (pairs < 2) return;
  model.axis = "pairs";
  model.variant = static_cast<std::size_t>(pairs);
}

std::string percentile_metric(double rank) {
  std::string digits = fmt::format("{:g}", rank);
  std::erase(digits, '.');
  return "p" + digits + "_ns";
}

std::vector<Lines> sections(Lines lines, bool (*opens)(const Line&)) {
  std::vector<Lines> all;
  while (!lines.empty()) {
    all.emplace_back(lines.begin(), std::find_if(lines.begin() + 1, lines.end(), opens));
    lines = lines.subspan(all.back().size());
  }
  return all;
}

}  // namespace hetbench::importing
