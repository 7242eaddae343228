// iperf3, as text or from --json. The rate is the receiver's, if the file has that; the size is that of one write.
#include <utility>

#include <fmt/format.h>

#include "import/importer.hpp"
#include "results/json_input.hpp"

namespace hetbench::importing {
namespace {
namespace iperf3_output {

/// The bytes a second of one direction. A server knows only its own side's, and gives 0 for the other.
struct Rates {
  double sent = 0, received = 0;
};

/// What the text and the JSON both say.
struct Test {
  std::string tool = "iperf3";
  bool udp = false, server = false, reverse = false;
  std::string peer;
  double streams = 0;             ///< In each direction.
  std::vector<Rates> directions;  ///< Two with --bidir.
  std::optional<double> size, lost;
  Settings settings;
};

void add_measurement(const Line& first, const Test& test, Findings& findings) {
  Case one = case_of(Verb::send, test.directions.size() > 1 ? Pattern::both_ways : Pattern::stream,
                     test.udp ? "iperf3/udp" : "iperf3/tcp", test.tool);
  one.locality = one.memory = "host";
  one.size = static_cast<std::size_t>(test.size.value_or(0));
  set_pairs(one, test.streams);
  if (test.udp) one.warnings.emplace_back("iperf3 sends UDP no faster than its -b, which is 1 Mbit/s by default");
  bool senders = false;
  for (const Rates& rates : test.directions) {
    const double rate = rates.received == 0 && test.server ? rates.sent : rates.received;
    if (rate == 0) {
      return findings.leave_out({&first, 1}, test.server ? "this server's output has no rate; import the client's"
                                                         : "the receiver reported no data");
    }
    senders = senders || rates.received == 0;
    one.metrics["bytes_per_second"] += rate;
  }
  if (senders) {
    one.spans = "sending alone: what arrived is not counted";
    one.warnings.emplace_back("the rate is the sender's, since a server is not told what the client received");
    findings.notes.push_back(first.about(one.warnings.back()));
  } else if (test.udp && test.lost) {
    one.metrics["lost"] = *test.lost;
  }
  Measurement measurement{&first, one, test.size.has_value(), test.settings};
  if (!test.peer.empty()) {
    const bool outwards = test.server ? senders : !test.reverse;
    measurement.settings["peer"] = measurement.figures.transport = (outwards ? "to " : "from ") + test.peer;
  }
  findings.measurements.push_back(measurement);
}

Rates rates_of(const JsonNode& end, const std::string& direction) {
  const auto bytes = [](const std::optional<JsonNode>& sum) {
    return sum ? (*sum)["bits_per_second"].figure() / 8 : 0;
  };
  if (const auto received = end.find("sum_received" + direction)) {
    return {bytes(end.find("sum_sent" + direction)), bytes(received)};
  }
  // Before 3.11, UDP has only the sender's rate and the share of it that was lost.
  const JsonNode sum = end["sum" + direction];
  return {bytes(sum), bytes(sum) * std::max(0.0, 1 - sum["lost_percent"].figure() / 100)};
}

void read_json(const Line& first, const std::string& text, Findings& findings) {
  const JsonDocument document(text, fmt::format("{}: in the JSON from line {}", *first.file, first.place));
  const JsonNode root = document.root();
  const Invocation invocation = findings.invocation(first, "iperf3");
  if (const auto error = root.find("error")) return findings.leave_out({&first, 1}, "iperf3 says: " + error->text());
  const JsonNode start = root["start"];
  const JsonNode asked = start["test_start"];
  const JsonNode end = root["end"];
  const auto client = start.find("accepted_connection");
  const auto reverse = asked.find("reverse");
  Test test{.tool = start.text("version", "iperf3"),
            .udp = asked["protocol"].text() == "UDP",
            .server = client.has_value(),
            .reverse = reverse && reverse->figure() != 0,
            .streams = asked["num_streams"].figure(),
            .directions = {rates_of(end, "")},
            .size = static_cast<double>(asked["blksize"].whole())};
  if (test.server && test.reverse) test.directions[0].received = 0;
  if (end.find("sum_received_bidir_reverse")) test.directions.push_back(rates_of(end, "_bidir_reverse"));
  if (test.udp) test.lost = end["sum"]["lost_packets"].figure();
  if (const auto back = end.find("sum_bidir_reverse"); back && test.lost)
    *test.lost += (*back)["lost_packets"].figure();
  if (const auto peer = client ? client : start.find("connecting_to")) test.peer = peer->text("host");
  add_command(test.settings, invocation, {"-l", "--length", "--logfile"});
  for (const JsonNode& stream : start.items("connected")) test.settings["own address"] = stream.text("local_host");
  for (const auto& [node, name] : {std::pair{asked, "duration"},
                                   {asked, "omit"},
                                   {asked, "bytes"},
                                   {asked, "blocks"},
                                   {asked, "tos"},
                                   {asked, "target_bitrate"},
                                   {asked, "fqrate"},
                                   {start, "sock_bufsize"}}) {
    if (const auto value = node.find(name)) test.settings[name] = fmt::format("{}", value->figure());
  }
  if (end.find("sender_tcp_congestion")) test.settings["congestion control"] = end.text("sender_tcp_congestion");
  add_measurement(first, test, findings);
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

bool is_greeting(const Line& line) {
  return (has(line.text, "Connecting to host ") || has(line.text, "Accepted connection from ")) &&
         has(line.text, ", port ");
}
bool is_stream(const Line& line) { return has(line.text, " local ") && has(line.text, " connected to "); }
bool is_headings(const Line& line) { return has(line.text, "[ ID]") && has(line.text, " Interval Transfer "); }
bool is_total(const Line& line) {
  return has(line.text, "/sec ") && (line.text.ends_with(" sender") || line.text.ends_with(" receiver"));
}
bool is_end(const Line& line) { return has(line.text, "iperf Done"); }
bool is_json(const Line& line) { return line.text == "{" || line.text.starts_with("{\"start\""); }
/// A paste may begin at any of these.
bool is_text(const Line& line) { return is_greeting(line) || is_stream(line) || is_headings(line) || is_total(line); }
bool opens(const Line& line) { return is_text(line) || is_json(line); }

/// Takes the lines of one run's text off the front, and leaves out the copy of the server's that may end it.
Lines take_run(Lines& lines) {
  std::size_t end = 1;
  std::optional<std::size_t> copy;
  for (bool totalled = is_total(lines[0]); end < lines.size() && !is_end(lines[end - 1]); ++end) {
    const Line& line = lines[end];
    if (is_json(line) || has(line.text, "Connecting to host ")) break;
    if (!copy && has(line.text, "Server output:")) copy = end;
    if (!copy && (is_greeting(line) || (totalled && (is_stream(line) || is_headings(line))))) break;
    totalled = totalled || is_total(line);
  }
  return std::exchange(lines, lines.subspan(end)).first(copy ? *copy + 1 : end);
}

void read_settings(const Line& line, Test& test) {
  const std::string& text = line.text;
  test.server = test.server || has(text, "Accepted connection from ") || has(text, "X-S]");
  test.reverse = test.reverse || has(text, "Reverse mode");
  test.udp = test.udp || has(text, "Datagrams") || (is_total(line) && has(text, " ms "));
  if (is_greeting(line)) test.peer = word_after(text, test.server ? "connection from" : "to host");
  if (is_stream(line)) test.settings["own address"] = word_after(text, " local ");
  if (is_stream(line) && test.peer.empty()) test.peer = word_after(text, "connected to");
  if (has(text, " byte blocks")) {
    test.size = line.figure_after(has(text, " streams,") ? " streams," : " stream,");
    test.settings["length"] = *after(text, " byte blocks");
  }
  for (const char* name : {"Target Bitrate:", "snd_tcp_congestion"}) {
    if (has(text, name)) test.settings[name] = word_after(text, name);
  }
}

/// The rows that end a run, for one direction.
struct Totals {
  Rates of_streams;
  std::optional<Rates> summed;  ///< From the rows marked [SUM], which are rounded only once.
  double senders = 0, receivers = 0, lost = 0;

  void add(const Line& line) {
    const bool sum = has(line.text, "[SUM]");
    Rates& rates = !sum ? of_streams : summed ? *summed : summed.emplace();
    const double rate = bytes_per_second(line);
    if (line.text.ends_with(" sender")) {
      rates.sent += rate;
      senders += sum ? 0 : 1;
      return;
    }
    const Words datagrams = split(after(line.text, " ms ").value_or(""), "/ ");
    const double missing = datagrams.size() > 1 ? line.figure(datagrams[0]) : 0;
    // Before 3.2, UDP has one row: the sender's rate, and how many of its datagrams were lost.
    rates.received +=
        is_total(line) || missing == 0 ? rate : rate * std::max(0.0, 1 - missing / line.figure(datagrams[1]));
    receivers += sum ? 0 : 1;
    lost += sum ? 0 : missing;
  }
};

/// iperf3's K and M go by 1024.
std::optional<double> typed_size(const Invocation& invocation) {
  std::string text = lower(invocation.option({"-l", "--length"}).value_or(""));
  const double unit = text.ends_with('k') ? 0x1p10 : text.ends_with('m') ? 0x1p20 : 1;
  if (unit != 1) text.pop_back();
  const auto count = number(text);
  return count && *count < 1e9 ? std::optional(*count * unit) : std::nullopt;
}

void read_text(Lines lines, Findings& findings) {
  const Line& first = lines.front();
  const Invocation invocation = findings.invocation(first, "iperf3");
  Test test{.size = typed_size(invocation)};
  add_command(test.settings, invocation, {"-l", "--length", "--logfile"});
  const bool done = is_end(lines.back()) || has(lines.back().text, "Server output:");
  const auto last_headings = std::find_if(lines.rbegin(), lines.rend(), is_headings);
  std::map<bool, Totals> directions;
  for (const Line& line : lines) {
    for (const char* trouble : {"iperf3: error", "iperf3: interrupt", "iperf3: the client has"}) {
      if (has(line.text, trouble))
        return findings.leave_out({&first, 1}, "iperf3 says: " + std::string(*after(line.text, "iperf3:")));
    }
    read_settings(line, test);
    const bool old_udp = done && last_headings != lines.rend() && &line > &*last_headings && line.text.ends_with("%)");
    if (is_total(line) || old_udp) directions[has(line.text, "[RX-")].add(line);
  }
  double streams = 0;
  bool whole = !directions.empty();
  for (const auto& [inwards, totals] : directions) {
    test.streams = test.server ? std::max(totals.senders, totals.receivers) : totals.receivers;
    streams += test.streams;
    test.directions.push_back(totals.summed.value_or(totals.of_streams));
    test.lost = test.lost.value_or(0) + totals.lost;
    const bool summed = totals.summed && (test.server || totals.summed->received > 0);
    whole = whole && test.streams > 0 && (done || test.streams == 1 || summed);
  }
  if (!whole || streams < static_cast<double>(std::ranges::count_if(lines, is_stream))) {
    const bool second_version = std::ranges::any_of(lines, [](const Line& line) {
      return is_headings(line) && has(line.text, "Bandwidth") && !has(line.text, "Retr") && !has(line.text, "Total");
    });
    return findings.leave_out({&first, 1}, second_version && is_headings(first)
                                               ? "it has no receiver's total; iperf 2 is not supported"
                                               : "it lacks a receiver's total: the run failed, or it is cut short");
  }
  add_measurement(first, test, findings);
}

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
    if (is_json(first)) {
      const std::string text = take_object(lines);
      if (has(text, "\"start\"") && has(text, "\"connected\"")) read_json(first, text, findings);
    } else if (is_text(first)) {
      read_text(take_run(lines), findings);
    } else {
      lines = lines.subspan(1);
    }
  }
}

}  // namespace iperf3_output
}  // namespace

const Importer iperf3{"iperf3", iperf3_output::opens, iperf3_output::read};

}  // namespace hetbench::importing
