// The Intel MPI Benchmarks. Their times are means.
#include <fmt/format.h>

#include "import/table.hpp"

namespace hetbench::importing {
namespace {
namespace imb_output {

// PingPong's rate is only its size over its time, and is not a stream's.
constexpr Heading timed[] = {{"#bytes", "size"},  {"#repetitions", "samples"}, {"t[usec]", "mean_ns", microsecond},
                             {"t_min[usec]", ""}, {"t_max[usec]", ""},         {"t_avg[usec]", "mean_ns", microsecond},
                             {"mbytes/sec", ""}};
constexpr Heading streamed[] = {
    {"#bytes", "size"}, {"#repetitions", ""}, {"mbytes/sec", "bytes_per_second"}, {"msg/sec", "messages_per_second"}};

std::optional<Case> model_of(std::string_view name, const std::string& version) {
  const auto with = [&](Pattern pattern) {
    return case_of(Verb::send, pattern, "imb/mpi", fmt::format("{} {}", version, name));
  };
  if (has(name, "PingPong")) return with(Pattern::one_at_a_time);
  if (name == "Uniband") return with(Pattern::stream);
  if (name == "Biband") return with(Pattern::both_ways);
  if (!has(name, "PingPing")) return {};
  Case crossing = with(Pattern::one_at_a_time);
  crossing.suite = "pingping";
  crossing.spans = "one message, against one coming the other way";
  return crossing;
}

void read_test(Lines lines, Case model, const Settings& settings, Findings& findings) {
  const bool stream = model.suite == "throughput" || model.suite == "bidirectional";
  std::optional<Table> table;
  for (const Line& line : lines) {
    if (const auto processes = line.figure_after("#processes ="); processes && stream) set_pairs(model, *processes / 2);
    if (has(line.text, " groups of ")) set_pairs(model, line.figure_after("# (").value_or(1));
    if (line.text.starts_with("#bytes ")) {
      if (table && table->has_rows()) break;
      findings.accounted.insert(&line);
      table.emplace(line, stream ? std::span<const Heading>(streamed) : timed);
    } else if (auto one = table ? table->row(line, model) : std::nullopt) {
      // The meaning of "Mbytes" differs between releases.
      if (stream) settle_unit(*one, {megabyte, binary_megabyte}, line);
      findings.measurements.push_back({&line, *one, true, settings, table->headings()});
    }
  }
  if (!table) lines.front().refuse("no table follows; the run failed, or the file is cut short");
  table->finish();
}

bool is_title(const Line& line) { return line.text.starts_with("# Benchmarking "); }

bool is_banner_or_title(const Line& line) {
  return is_title(line) || (line.text.starts_with("# Intel") && has(line.text, " MPI Benchmark"));
}

/// From lines such as "# MPI Version : 3.1". The date differs between repeats, and the lengths within a sweep.
Settings settings_of(Lines preamble, const Invocation& invocation) {
  Settings settings;
  add_command(settings, invocation, {"-msglog", "-msglen"});
  for (const Line& line : preamble) {
    const std::size_t colon = line.text.find(" : ");
    if (!line.text.starts_with("# ") || colon == std::string::npos || colon < 2 || has(line.text, "# Date")) continue;
    settings[line.text.substr(2, colon - 2)] = line.text.substr(colon + 3);
  }
  return settings;
}

void read(Lines lines, Findings& findings) {
  std::string version = "Intel MPI Benchmarks";
  Settings settings;
  for (const Lines section : sections(lines, is_banner_or_title)) {
    const Line& first = section.front();
    if (!is_title(first)) {
      version = split(*after(first.text, "#"), ",")[0];
      settings = settings_of(section, findings.invocation(first, "IMB-"));
    } else if (const auto model = model_of(*after(first.text, "Benchmarking"), version)) {
      read_test(section, *model, settings, findings);
    } else {
      findings.leave_out(section, "it is not a test of messages between two ranks");
    }
  }
}

}  // namespace imb_output
}  // namespace

const Importer imb{"Intel MPI Benchmarks", imb_output::is_banner_or_title, imb_output::read};

}  // namespace hetbench::importing
