// perftest (ib_send_lat and its kin), as text and from --out_json. Its MB is 2^20 bytes.
#include <set>
#include <utility>

#include "cli/values.hpp"
#include "import/table.hpp"

namespace hetbench::importing {
namespace {

constexpr Heading headings[] = {{"#bytes", "size"},
                                {"#sl", ""},
                                {"#iterations", "samples"},
                                {"t_min[usec]", "min_ns", microsecond},
                                {"t_max[usec]", "max_ns", microsecond},
                                {"t_typical[usec]", "p50_ns", microsecond},
                                {"t_avg[usec]", "mean_ns", microsecond},
                                {"t_stdev[usec]", ""},
                                {"99%percentile[usec]", "p99_ns", microsecond},
                                {"99.9%percentile[usec]", "p999_ns", microsecond},
                                {"bwpeak[mb/sec]", ""},
                                {"bwpeak[mib/sec]", ""},
                                {"bwpeak[gb/sec]", ""},
                                {"bwaverage[mb/sec]", "bytes_per_second", binary_megabyte},
                                {"bwaverage[mib/sec]", "bytes_per_second", binary_megabyte},
                                {"bwaverage[gb/sec]", "bytes_per_second", gigabit},
                                {"msgrate[mpps]", "messages_per_second", 1e6}};

constexpr Heading json_keys[] = {{"t_min", "min_ns", microsecond},         {"t_max", "max_ns", microsecond},
                                 {"t_typical", "p50_ns", microsecond},     {"t_avg", "mean_ns", microsecond},
                                 {"percentile_99", "p99_ns", microsecond}, {"percentile_99.9", "p999_ns", microsecond},
                                 {"BW_average", "bytes_per_second"},       {"MsgRate", "messages_per_second", 1e6}};

/// What the lines above the figures say.
struct Test {
  std::string title, connection = "RC", device, memory = "host";

  [[nodiscard]] Case model() const {
    const Verb verb = has(title, "Write")    ? Verb::write
                      : has(title, "Read")   ? Verb::read
                      : has(title, "Atomic") ? Verb::atomic
                                             : Verb::send;
    const Pattern pattern = has(title, "Latency")         ? Pattern::one_at_a_time
                            : has(title, "Bidirectional") ? Pattern::both_ways
                                                          : Pattern::stream;
    Case one = case_of(verb, pattern, "perftest/" + lower(connection), "perftest " + title);
    one.locality = "host";
    one.transport = device;
    one.memory = memory;
    if (device.starts_with("rxe") || device.starts_with("siw")) {
      one.warnings.emplace_back("the device is emulated, so this is not the performance of an adapter");
    }
    return one;
  }
};

bool is_title(const Line& line) {
  const std::string& text = line.text;
  return (text.starts_with("Send ") || text.starts_with("RDMA_") || text.starts_with("Atomic ")) &&
         (text.ends_with(" BW Test") || text.ends_with(" Latency Test"));
}

bool is_json(const Line& line) { return has(line.text, "test_info"); }
bool opens(const Line& line) { return is_title(line) || is_json(line); }
/// It comes before the title of its test.
bool is_gpu_buffer(const Line& line) { return line.text.starts_with("allocated ") && has(line.text, "GPU buffer"); }
bool recognises(const Line& line) { return opens(line) || is_gpu_buffer(line); }

/// Both sides print the same row, and a log often holds both. No two runs agree to six places.
using Seen = std::set<std::pair<std::string, std::string>>;

void read_text(Lines lines, Seen& seen, std::string& next_memory, Findings& findings) {
  Test test{lines.front().text};
  std::optional<Table> table;
  for (const Line& line : lines) {
    const auto word_after = [&](std::string_view mark, std::string& word) {
      if (const auto rest = after(line.text, mark)) word = rest->substr(0, rest->find(' '));
    };
    if (is_gpu_buffer(line)) next_memory = has(line.text, "GPU buffer address") ? "cuda" : "hip";
    word_after("Connection type :", test.connection);
    word_after("Device :", test.device);
    if (line.text.starts_with("#bytes ")) {
      if (!table) test.memory = std::exchange(next_memory, "host");
      table.emplace(line, headings);
    } else if (const auto one = table ? table->row(line, test.model()) : std::nullopt) {
      if (seen.emplace(test.title, line.text).second) findings.readings.push_back({&line, *one});
    }
  }
}

void take_figure(const Line& line, std::string_view key, std::string_view value, Case& one) {
  if (key == "n_iterations") one.samples = static_cast<std::uint64_t>(line.figure(value));
  if (const auto* known = std::ranges::find(json_keys, key, &Heading::text); known != std::end(json_keys)) {
    one.metrics[std::string(known->metric)] = line.figure(value) * known->unit;
  }
}

/// In version 4.5 the keys have no quotes and the lists end in commas, so no JSON parser will do.
void read_json(Lines lines, Findings& findings) {
  Test test;
  std::optional<Reading> reading;
  const auto close = [&](const Line& line) {
    if (!reading) return;
    if (!has(test.title, "Latency")) settle_unit(reading->figures, {binary_megabyte, gigabit}, line);
    findings.readings.push_back(*std::exchange(reading, std::nullopt));
  };
  for (const Line& line : lines) {
    for (const std::string_view member : split(line.text, ",{")) {
      const Words parts = split(member.substr(0, member.find('}')), ":\" ");
      const std::string_view key = parts.size() == 2 ? parts[0] : "";
      if (key == "test") std::ranges::replace_copy(parts[1], std::back_inserter(test.title), '_', ' ');
      if (key == "Connection_type") test.connection = parts[1];
      if (key == "Device") test.device = parts[1];
      if (key == "MsgSize") {
        close(line);
        reading = {&line, test.model()};
        reading->figures.size = static_cast<std::size_t>(line.figure(parts[1]));
      }
      if (reading && !key.empty()) take_figure(line, key, parts[1], reading->figures);
      if (has(member, "}")) close(line);
    }
  }
  if (reading) lines.back().refuse("the file is cut short: the results do not end");
}

void read(Lines lines, Findings& findings) {
  const std::size_t before = findings.readings.size();
  Seen seen;
  std::string next_memory = "host";
  for (const Lines test : sections(lines, opens)) {
    if (is_json(test.front())) {
      read_json(test, findings);
    } else {
      read_text(test, seen, next_memory, findings);
    }
  }
  // One test may lack a table of its own, where the two sides' lines are mixed.
  if (findings.readings.size() == before) lines.back().refuse("no figures; the run failed, or the file is cut short");
}

}  // namespace

const Importer perftest{"perftest", recognises, read};

}  // namespace hetbench::importing
