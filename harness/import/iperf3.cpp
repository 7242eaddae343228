// iperf3's client, as text or from --json. The rate is the receiver's; the size is that of one write.
#include <fmt/format.h>

#include "import/importer.hpp"
#include "results/json_input.hpp"

namespace hetbench::importing {
namespace {

Case model_of(bool udp, bool both_ways, double streams, const std::string& tool) {
  Case one =
      case_of(Verb::send, both_ways ? Pattern::both_ways : Pattern::stream, udp ? "iperf3/udp" : "iperf3/tcp", tool);
  one.locality = "host";
  set_pairs(one, streams);
  if (udp) one.warnings.emplace_back("iperf3 sends UDP no faster than its -b, which is 1 Mbit/s by default");
  return one;
}

void read_json(const Line& first, const std::string& text, Findings& findings) {
  const JsonDocument document(text, fmt::format("{}: in the JSON from line {}", *first.file, first.place));
  const JsonNode root = document.root();
  if (const auto error = root.find("error")) {
    findings.notes.push_back(first.about("left out, since iperf3 says: " + error->text()));
    return;
  }
  const JsonNode test = root["start"]["test_start"];
  const JsonNode end = root["end"];
  const bool udp = test["protocol"].text() == "UDP";
  const auto back = end.find("sum_received_bidir_reverse");
  Case one = model_of(udp, back.has_value(), test["num_streams"].figure(), root["start"].text("version", "iperf3"));
  one.size = test["blksize"].whole();
  if (const auto server = root["start"].find("connecting_to")) {
    const auto reverse = test.find("reverse");
    one.transport = (reverse && reverse->figure() != 0 ? "from " : "to ") + server->text("host");
  }
  // Before 3.11, UDP has only the sender's rate and the share of it that was lost.
  const auto received = udp ? end.find("sum_received") : end["sum_received"];
  const double bits = received
                          ? (*received)["bits_per_second"].figure()
                          : end["sum"]["bits_per_second"].figure() * (1 - end["sum"]["lost_percent"].figure() / 100);
  one.metrics["bytes_per_second"] = (std::max(bits, 0.0) + (back ? (*back)["bits_per_second"].figure() : 0)) / 8;
  if (udp) one.metrics["lost"] = end["sum"]["lost_packets"].figure();
  findings.readings.push_back({&first, one});
}

/// Its bits go by thousands, and its bytes by 1024.
double bytes_per_second(const Line& line) {
  const Words words = split(line.text);
  const auto unit = std::ranges::find_if(words, [](std::string_view word) { return word.ends_with("/sec"); });
  if (unit == words.end() || unit == words.begin()) line.refuse("the row has no rate");
  const bool bytes = has(*unit, "Bytes");
  double rate = line.figure(*std::prev(unit)) / (bytes ? 1 : 8);
  for (auto powers = std::string_view("KMGT").find(unit->front()) + 1; powers > 0; --powers)
    rate *= bytes ? 1024 : 1000;
  return rate;
}

void read_text(Lines lines, Findings& findings) {
  std::optional<double> size;
  bool udp = false;
  bool both_ways = false;
  bool reverse = false;
  double streams = 0;
  std::array<double, 2> rates{};  // Of the streams' rows, and of the rows that sum them.
  double lost = 0;
  for (const Line& line : lines) {
    if (has(line.text, "Server output:")) break;
    reverse = reverse || has(line.text, "Reverse mode");
    if (has(line.text, " byte blocks"))
      size = line.figure_after(has(line.text, " streams,") ? " streams," : " stream,");
    udp = udp || has(line.text, "Datagrams");
    if (!line.text.ends_with(" receiver")) continue;
    const bool sum = has(line.text, "[SUM]");
    both_ways = both_ways || has(line.text, "[RX-");
    rates[sum ? 1 : 0] += bytes_per_second(line);
    streams += sum ? 0 : 1;
    if (const auto losses = after(line.text, " ms "); losses && !sum) lost += line.figure(split(*losses, "/")[0]);
  }
  if (streams == 0 ||
      std::ranges::none_of(lines, [](const Line& line) { return line.text.ends_with("iperf Done."); })) {
    findings.notes.push_back(
        lines.back().about("left out, since it does not end in \"iperf Done.\": the run failed, or it is cut short"));
    return;
  }
  Case one = model_of(udp, both_ways, both_ways ? streams / 2 : streams, "iperf3");
  one.size = static_cast<std::size_t>(size.value_or(0));
  one.transport = (reverse ? "from " : "to ") + std::string(split(*after(lines.front().text, "to host"), ",").at(0));
  one.metrics["bytes_per_second"] = rates[1] > 0 ? rates[1] : rates[0];
  if (udp) one.metrics["lost"] = lost;
  findings.readings.push_back({&lines.front(), one, size.has_value()});
}

bool is_text(const Line& line) { return has(line.text, "Connecting to host ") && has(line.text, ", port "); }
bool opens(const Line& line) { return is_text(line) || line.text == "{" || line.text.starts_with("{\"start\""); }

/// Takes the lines of one JSON object off the front. No text in iperf3's holds a brace.
std::string take_object(Lines& lines) {
  std::string text;
  std::ptrdiff_t depth = 0;
  do {
    const std::string& line = lines.front().text;
    depth += std::ranges::count(line, '{') - std::ranges::count(line, '}');
    // Some versions print this where they have no figure.
    text += line.ends_with("nan,") || line.ends_with("nan")
                ? line.substr(0, line.find(':') + 1) + "null" + (line.ends_with(',') ? "," : "")
                : line;
    text += '\n';
    lines = lines.subspan(1);
  } while (depth > 0 && !lines.empty());
  return text;
}

void read(Lines lines, Findings& findings) {
  while (!lines.empty()) {
    const Line& first = lines.front();
    if (opens(first) && !is_text(first)) {
      const std::string text = take_object(lines);
      if (has(text, "\"start\"") && has(text, "\"connected\"")) read_json(first, text, findings);
      continue;
    }
    const Lines run(lines.begin(), std::find_if(lines.begin() + 1, lines.end(), opens));
    if (is_text(first)) read_text(run, findings);
    lines = lines.subspan(run.size());
  }
}

}  // namespace

const Importer iperf3{"iperf3", opens, read};

}  // namespace hetbench::importing
