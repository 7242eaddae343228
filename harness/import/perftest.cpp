// perftest (ib_send_lat and its kin), as text and from --out_json. Its MB is 2^20 bytes.
#include <utility>

#include <fmt/format.h>

#include "base/values.hpp"
#include "import/table.hpp"

namespace hetbench::importing {
namespace {
namespace perftest_output {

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
  std::string title, memory;
  Settings settings;
  std::set<std::string> addresses;  ///< Of both sides, in no order, since either side's output may be the one kept.

  /// The text and the JSON spell one setting in two ways.
  void set(std::string_view name, std::string_view value) {
    settings[lower(fmt::format("{}", fmt::join(split(name, " _-*."), " ")))] = value.substr(0, value.find('['));
  }

  [[nodiscard]] std::string setting(const char* name, const char* otherwise) const {
    return settings.contains(name) ? settings.at(name) : otherwise;
  }

  [[nodiscard]] Measurement measurement(const Line& line, const Case& figures, const Line* table) const {
    Measurement one{&line, figures, true, settings, table};
    if (!addresses.empty()) one.settings["pair of addresses"] = fmt::format("{}", fmt::join(addresses, " "));
    // Unless told otherwise perftest chooses this by the size, so it may differ within a sweep.
    if (auto moderation = one.settings.extract("cq moderation")) {
      one.settings[fmt::format("cq moderation at {} B", figures.size)] = moderation.mapped();
    }
    return one;
  }

  [[nodiscard]] Case model() const {
    const Verb verb = has(title, "Write")    ? Verb::write
                      : has(title, "Read")   ? Verb::read
                      : has(title, "Atomic") ? Verb::atomic
                                             : Verb::send;
    const Pattern pattern = has(title, "Latency")         ? Pattern::one_at_a_time
                            : has(title, "Bidirectional") ? Pattern::both_ways
                                                          : Pattern::stream;
    const std::string device = setting("device", "");
    Case one = case_of(verb, pattern, "perftest/" + lower(setting("connection type", "RC")), "perftest " + title);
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

/// From lines such as "Number of qps : 1 Transport type : IB", and those of the addresses.
void read_settings(const Line& line, Test& test) {
  if (has(line.text, " address: LID ")) test.addresses.insert(word_after(line.text, "LID"));
  if (line.text.starts_with("GID: ")) test.addresses.insert(word_after(line.text, "GID:"));
  const std::string_view mark = line.text.starts_with("PCIe ") ? ": " : " : ";
  for (std::string_view rest = line.text; has(rest, mark);) {
    const std::string value = word_after(rest, mark);
    test.set(rest.substr(0, rest.find(mark)), value);
    rest = after(rest, mark)->substr(value.size());
  }
}

/// What one test's lines leave for those after it. A log often holds both sides' output, with the lines mixed.
struct Log {
  /// Both sides print the same row. No two runs agree to six places.
  std::set<std::pair<std::string, std::string>> rows;
  std::vector<const Line*> titles_without_table;
  std::string next_memory;
  Invocation invocation;
};

Test start_test(const Line& first, Log& log, Findings& findings) {
  const Invocation invocation = findings.invocation(first, "ib_");
  if (!invocation.empty() || log.titles_without_table.empty()) log.invocation = invocation;
  Test test;
  add_command(test.settings, log.invocation, {"-s", "--size", "--out_json_file"});
  if (log.invocation.option({"--use_cuda", "--use_cuda_bus_id"})) test.memory = "cuda";
  if (log.invocation.option({"--use_rocm"})) test.memory = "hip";
  return test;
}

/// Whether the table under these headings is of `test`. `repeated` if they follow others that had no rows.
bool claim_title(const Line& line, const Test& test, bool repeated, Log& log) {
  if (has(line.text, "BW average") == has(test.title, "Latency")) return false;
  if (log.titles_without_table.empty() || log.titles_without_table.back()->text != test.title) return repeated;
  log.titles_without_table.pop_back();
  return true;
}

void read_text(Lines lines, Log& log, Findings& findings) {
  Test test = start_test(lines.front(), log, findings);
  test.title = lines.front().text;
  if (is_title(lines.front())) log.titles_without_table.push_back(&lines.front());
  std::optional<Table> table;
  bool measured = false;
  for (const Line& line : lines) {
    if (is_gpu_buffer(line)) log.next_memory = has(line.text, "GPU buffer address") ? "cuda" : "hip";
    if (!measured) read_settings(line, test);
    if (line.text.starts_with("#bytes ")) {
      if (!claim_title(line, test, table && !table->has_rows(), log)) {
        table.reset();
        continue;
      }
      if (!table && !log.next_memory.empty()) test.memory = std::exchange(log.next_memory, "");
      findings.accounted.insert(&line);
      table.emplace(line, headings);
    } else if (const auto one = table ? table->row(line, test.model()) : std::nullopt) {
      measured = true;
      if (!log.rows.emplace(test.title, line.text).second) continue;
      findings.measurements.push_back(test.measurement(line, *one, table->headings()));
    }
  }
  if (table && !measured) log.titles_without_table.push_back(&lines.front());
}

void take_figure(const Line& line, std::string_view key, std::string_view value, Case& one) {
  if (key == "n_iterations") one.samples = static_cast<std::uint64_t>(line.figure(value));
  if (const auto* known = std::ranges::find(json_keys, key, &Heading::text); known != std::end(json_keys)) {
    one.metrics[std::string(known->metric)] = line.figure(value) * known->unit;
  }
}

/// In version 4.5 the keys have no quotes and the lists end in commas, so no JSON parser will do.
void read_json(Lines lines, Test test, Findings& findings) {
  bool in_settings = true;
  std::optional<Measurement> measurement;
  const auto close = [&](const Line& line) {
    if (!measurement) return;
    if (!has(test.title, "Latency")) settle_unit(measurement->figures, {binary_megabyte, gigabit}, line);
    findings.measurements.push_back(*std::exchange(measurement, std::nullopt));
  };
  for (const Line& line : lines) {
    for (const std::string_view member : split(line.text, ",{")) {
      const Words parts = split(member.substr(0, member.find('}')), ":\" ");
      const std::string_view key = parts.size() == 2 ? parts[0] : "";
      if (key == "test") std::ranges::replace_copy(parts[1], std::back_inserter(test.title), '_', ' ');
      if (key == "MsgSize") {
        close(line);
        Case figures = test.model();
        figures.size = static_cast<std::size_t>(line.figure(parts[1]));
        measurement = test.measurement(line, figures, &lines.front());
      }
      if (in_settings && !key.empty()) test.set(key, parts[1]);
      in_settings = in_settings && !has(member, "}");
      if (measurement && !key.empty()) take_figure(line, key, parts[1], measurement->figures);
      if (has(member, "}")) close(line);
    }
  }
  if (measurement) lines.back().refuse("the file is cut short: the results do not end");
}

void read(Lines lines, Findings& findings) {
  const std::size_t before = findings.measurements.size();
  Log log;
  for (const Lines test : sections(lines, opens)) {
    if (is_json(test.front())) {
      read_json(test, start_test(test.front(), log, findings), findings);
    } else {
      read_text(test, log, findings);
    }
  }
  if (findings.measurements.size() == before)
    lines.back().refuse("no figures; the run failed, or the file is cut short");
  for (const Line* title : log.titles_without_table) findings.leave_out({title, 1}, "no figures follow this title");
}

}  // namespace perftest_output
}  // namespace

const Importer perftest{"perftest", perftest_output::recognises, perftest_output::read};

}  // namespace hetbench::importing
