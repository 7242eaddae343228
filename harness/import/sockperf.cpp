// sockperf's ping-pong, under-load and throughput modes. Its latency is half a round trip, unless --full-rtt.
#include <cmath>

#include "import/importer.hpp"

namespace hetbench::importing {
namespace {

bool is_banner(const Line& line) { return has(line.text, "sockperf: == version"); }
bool is_sockperf(const Line& line) { return line.text.starts_with("sockperf: ") || is_banner(line); }

/// The figure after `mark`, on the first line that has it.
std::optional<double> find(Lines lines, std::string_view mark) {
  for (const Line& line : lines) {
    if (const auto figure = line.figure_after(mark)) return figure;
  }
  return {};
}

bool says(Lines lines, std::string_view part) {
  return std::ranges::any_of(lines, [&](const Line& line) { return has(line.text, part); });
}

Reading read_latency(Lines lines, Case one) {
  const bool whole_trips = says(lines, "Summary: Round trip is");
  const double unit = whole_trips ? microsecond / 2 : microsecond;
  one.metrics["mean_ns"] = *find(lines, whole_trips ? "Summary: Round trip is" : "Summary: Latency is") * unit;
  for (const Line& line : lines) {
    const auto put = [&](const std::string& metric) {
      one.metrics[metric] = line.figure_after("=").value_or(0) * unit;
    };
    if (!has(line.text, "---> ") || !has(line.text, "=")) continue;
    if (has(line.text, "<MAX>")) put("max_ns");
    if (has(line.text, "<MIN>")) put("min_ns");
    if (const auto rank = line.figure_after("---> percentile")) put(percentile_metric(*rank));
  }
  if (says(lines, "--->") && !one.metrics.contains("min_ns")) lines.back().refuse("the file is cut short");
  for (const Line& line : lines) {
    if (has(line.text, " observations;"))
      one.samples = static_cast<std::uint64_t>(line.figure_after("Total").value_or(0));
    if (!has(line.text, "[Valid Duration]")) continue;
    // Only the under-load mode leaves most messages unanswered.
    if (line.figure_after("SentMessages=").value_or(0) > 1.5 * line.figure_after("ReceivedMessages=").value_or(0)) {
      one.suite = "loaded";
    }
  }
  if (one.via.ends_with("udp")) one.metrics["lost"] = find(lines, "# dropped messages =").value_or(0);
  return {&lines.front(), one};
}

Reading read_stream(Lines lines, Case one, double rate) {
  one.spans = "sending alone: what arrived is not counted";
  one.samples = static_cast<std::uint64_t>(find(lines, "Total of").value_or(0));
  one.metrics["messages_per_second"] = rate;
  const auto line = std::ranges::find_if(lines, [](const Line& any) { return has(any.text, "BandWidth is "); });
  if (line == lines.end() || rate == 0) lines.back().refuse("no bandwidth; the run failed, or the file is cut short");
  // It is the rate times the size. "GBps" is 1000 x 2^20 bytes, but with --increase_output_precision just 2^20.
  const Words words = split(*after(line->text, "BandWidth is"));
  const bool giga = has(line->text, " GBps") && after(words[0], ".").value_or("").size() == 3;
  const double size_per_unit = (giga ? 1000 : 1) * binary_megabyte / rate;
  one.size = std::llround(line->figure(words[0]) * size_per_unit);
  one.metrics["bytes_per_second"] = line->figure(words[0]) * size_per_unit * rate;
  return {&lines.front(), one, 0.001 * size_per_unit < 1};
}

void read_run(Lines lines, Findings& findings) {
  const auto rate = find(lines, "Summary: Message Rate is");
  if (!rate && !says(lines, "Summary: Latency is") && !says(lines, "Summary: Round trip is")) {
    findings.notes.push_back(lines.front().about("left out, since it has no summary: a server, or a run that failed"));
    return;
  }
  const std::string_view version = after(lines.front().text, "version #").value_or("");
  const Case model = case_of(Verb::send, rate ? Pattern::stream : Pattern::one_at_a_time,
                             says(lines, "# UDP") ? "sockperf/udp" : "sockperf/tcp",
                             "sockperf " + std::string(version.substr(0, version.find(' '))));
  Reading reading = rate ? read_stream(lines, model, *rate) : read_latency(lines, model);
  const auto size = find(lines, "using msg-size=");
  if (size) reading.figures.size = static_cast<std::size_t>(*size);
  reading.sized = size || (rate && reading.sized);
  if (rate && reading.sized)
    reading.figures.metrics["bytes_per_second"] = *rate * static_cast<double>(reading.figures.size);
  reading.figures.locality = "host";
  findings.readings.push_back(reading);
}

void read(Lines lines, Findings& findings) {
  for (const Lines run : sections(lines, is_banner)) read_run(run, findings);
}

}  // namespace

const Importer sockperf{"sockperf", is_sockperf, read};

}  // namespace hetbench::importing
