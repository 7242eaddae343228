#include "commands/gate.hpp"

#include <fstream>

#include <fmt/format.h>

#include "commands/output.hpp"
#include "gate/render.hpp"
#include "results/format.hpp"
#include "results/resave.hpp"

namespace hetbench {
namespace {

void check_form(const GateOptions& options) {
  if (!options.gbench && !options.command)
    options.plan.given.refuse({"--case-timeout"}, "without --gbench or --command");
  if (options.files.empty()) options.plan.given.refuse({"--absolute"}, "without stored runs");
  if (options.files.empty() && !options.gbench) options.plan.given.refuse({"--filter"}, "without --gbench");
  const bool history = options.plan.given.has("--history");
  const bool live = options.files.empty() && !options.baseline.empty() && !history;
  const bool stored = (options.files.size() == 2 && !history) ||
                      (options.files.size() == 1 && (history || !options.plan.profile.file.empty()));
  if (live || (stored && options.baseline.empty() && options.candidate.empty())) return;
  throw UsageError(
      "gate has these forms:\n"
      "  hetbench gate --gbench --baseline OLD --candidate NEW    two Google Benchmark programs, measured in turns\n"
      "  hetbench gate --command --baseline CMD --candidate CMD   two commands\n"
      "  hetbench gate --baseline OLD --candidate NEW             two builds of hetbench, or of a worker\n"
      "  hetbench gate OLD.json NEW.json                          two stored runs\n"
      "  hetbench gate NEW.json --history DIR                     a stored run and those before it\n"
      "  hetbench gate NEW.json --profile FILE                    a stored run and the profile's budgets");
}

/// The later words of a command that has no quotes are parsed as the names of stored runs.
void refuse_stray_words(const GateOptions& options) {
  if (options.files.empty() || (!options.gbench && !options.command)) return;
  throw UsageError(fmt::format("unexpected word '{}'; {}", printable(options.files.front()), quoting_advice));
}

void refuse_programs_among(const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    std::error_code ignored;
    std::array<char, 4> start{};
    // A pipe can be read only once.
    if (std::filesystem::is_regular_file(file, ignored)) std::ifstream(file).read(start.data(), start.size());
    if (std::string_view(start.data(), start.size()) != "\177ELF") continue;
    throw UsageError(file + " is a program, and no results; try hetbench gate --gbench --baseline OLD --candidate NEW");
  }
}

}  // namespace

void refuse_unused_tail_threshold(const GateOptions& options, bool has_jitter) {
  const GivenOptions& given = options.plan.given;
  if (options.criteria.median_only) given.refuse({"--tail-threshold"}, "with --tail none");
  if (options.criteria.tails.empty() && !has_jitter)
    given.refuse({"--tail-threshold"}, "without --tail or the jitter suite");
}

int gate_command(const GateOptions& options) {
  refuse_stray_words(options);
  refuse_programs_among(options.files);
  check_form(options);
  const bool live = options.files.empty();
  if (!live) refuse_options_unused_by_files(options);
  // Stored runs are judged before the outputs are opened, since only that shows which files of a history are inputs.
  const std::string stored = live ? "" : read_input(options.files.back(), most_mebibytes_of_results);
  Measured judged{live ? Results{} : judge_files(options, stored)};

  std::vector<std::string> inputs{options.plan.profile.file, options.baseline, options.candidate,
                                  options.plan.hosts.hostfile};
  inputs.insert(inputs.end(), options.files.begin(), options.files.end());
  Destinations outputs(inputs);
  Destination out = outputs.open("--out", options.out, FileKind::measurements, live ? "" : options.files.back());
  Destination markdown = outputs.open("--markdown", options.markdown, FileKind::gate_markdown);
  Destination junit = outputs.open("--junit", options.junit, FileKind::gate_junit);

  const auto judge_live = options.gbench || options.command ? judge_programs : judge_builds;
  if (live) judged = judge_live(options, out);
  const Gate& gate = *judged.results.gate;
  const int delivery =
      deliver(to_text(gate),
              {{out, [&] { return live ? to_json(judged.results) : to_json_keeping_keys(judged.results, stored); }},
               {markdown, [&] { return to_markdown(gate); }},
               {junit, [&] { return to_junit(gate); }}});
  if (judged.signal != 0) return 128 + judged.signal;
  return gate.verdict == Verdict::pass ? delivery : exit_code_of(gate.verdict);
}

}  // namespace hetbench
