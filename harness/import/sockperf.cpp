// sockperf's ping-pong, under-load and throughput modes, as printed or from --full-log. Its latency is half a round
// trip, unless --full-rtt.
#include <cmath>

#include "import/importer.hpp"

namespace hetbench::importing {
namespace {
namespace sockperf_output {

bool is_banner(const Line& line) { return has(line.text, "sockperf: == version"); }
bool opens_full_log(const Line& line) { return has(line.text, "using the following parameters: --"); }
bool opens(const Line& line) { return is_banner(line) || opens_full_log(line); }
bool is_sockperf(const Line& line) {
  return line.text.starts_with("sockperf: ") || line.text.starts_with("sockperf[") || opens(line);
}
bool ends_figures(const Line& line) { return has(line.text, "<MIN> observation") || has(line.text, "BandWidth is "); }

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

/// A full log has no summary, and the mean is spelt in several ways.
std::optional<double> mean_of(Lines lines) {
  for (const char* mark : {"Summary: Latency is", "Summary: Round trip is", "avg-latency=", "avg-lat=", "avg-rtt="}) {
    if (const auto mean = find(lines, mark)) return mean;
  }
  return {};
}

Measurement read_latency(Lines lines, Case one, double mean) {
  const bool whole_trips = says(lines, "Summary: Round trip is") || says(lines, "avg-rtt=");
  const double unit = whole_trips ? microsecond / 2 : microsecond;
  one.metrics["mean_ns"] = mean * unit;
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
  const auto lost = find(lines, "# dropped messages =");
  if (lost && (*lost != 0 || one.via.ends_with("udp"))) one.metrics["lost"] = *lost;
  return {&lines.front(), one};
}

Measurement read_stream(Lines lines, Case one, double rate) {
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

/// What the lines above the figures say. One run may have figures for several servers.
struct Preamble {
  std::string version;
  std::vector<const Line*> servers;  ///< "[ 0] IP = 192.0.2.7 PORT = 11111 # TCP"
  std::optional<double> size;
  Invocation invocation;
  Settings settings;

  void read(Lines lines) {
    std::vector<const Line*> listed;
    for (const Line& line : lines) {
      if (is_banner(line)) version = " " + word_after(line.text, "version #");
      if (has(line.text, "IP = ") && has(line.text, " PORT = ")) listed.push_back(&line);
      if (const auto call = after(line.text, "sockperf: using ")) settings["way of waiting"] = *call;
      if (!opens_full_log(line)) continue;
      size = line.figure_after("--msg-size=");
      for (const std::string_view parameter : split(*after(line.text, "parameters:"))) {
        const Words parts = split(parameter, "=");
        if (parts.size() == 2 && parts[0] != "--msg-size") settings[std::string(parts[0])] = parts[1];
      }
    }
    if (!listed.empty()) servers = listed;
  }

  /// A full log names neither the server nor the protocol.
  [[nodiscard]] std::string via(const Line* server) const {
    if (server != nullptr) return has(server->text, "# UDP") ? "sockperf/udp" : "sockperf/tcp";
    if (invocation.empty()) return "sockperf/sockets";
    return invocation.arguments({"--tcp"}).empty() ? "sockperf/udp" : "sockperf/tcp";
  }
};

void read_figures(Lines lines, const Preamble& preamble, Findings& findings) {
  const auto rate = find(lines, "Summary: Message Rate is");
  const auto mean = mean_of(lines);
  if (!rate && !mean) return findings.leave_out(lines.first(1), "it has no summary: a server, or a run that failed");
  const auto index = static_cast<std::size_t>(find(lines, "statistics for Server No:").value_or(0));
  const Line* server = index < preamble.servers.size() ? preamble.servers[index] : nullptr;
  const Case model = case_of(Verb::send, rate ? Pattern::stream : Pattern::one_at_a_time, preamble.via(server),
                             "sockperf" + preamble.version);
  Measurement measurement = rate ? read_stream(lines, model, *rate) : read_latency(lines, model, *mean);
  auto size = preamble.size ? preamble.size : find(lines, "using msg-size=");
  if (!size) size = number(preamble.invocation.option({"-m", "--msg-size"}).value_or(""));
  if (size) measurement.figures.size = static_cast<std::size_t>(*size);
  measurement.sized = size || (rate && measurement.sized);
  if (rate && measurement.sized)
    measurement.figures.metrics["bytes_per_second"] = *rate * static_cast<double>(measurement.figures.size);
  measurement.figures.locality = measurement.figures.memory = "host";
  measurement.settings = preamble.settings;
  add_command(measurement.settings, preamble.invocation, {"-m", "--msg-size", "--full-log"});
  if (server == nullptr && index != 0) measurement.settings["server"] = std::to_string(index);
  if (server != nullptr) {
    measurement.settings["peer"] = word_after(server->text, "IP =") + " port " + word_after(server->text, "PORT =");
  }
  findings.measurements.push_back(measurement);
}

void read(Lines lines, Findings& findings) {
  for (Lines rest : sections(lines, opens)) {
    Preamble preamble;
    do {
      const auto last = std::ranges::find_if(rest, ends_figures);
      const Lines part(rest.begin(), last == rest.end() ? last : last + 1);
      const Lines own(std::ranges::find_if(part, is_sockperf), part.end());
      if (own.empty()) break;
      if (find(own, "statistics for Server No:").value_or(0) == 0) {
        preamble.invocation = findings.invocation(own.front(), "sockperf");
      }
      preamble.read(own);
      read_figures(own, preamble, findings);
      rest = rest.subspan(part.size());
    } while (mean_of(rest) || says(rest, "Summary: Message Rate is"));
  }
}

}  // namespace sockperf_output
}  // namespace

const Importer sockperf{"sockperf", sockperf_output::is_sockperf, sockperf_output::read};

}  // namespace hetbench::importing
