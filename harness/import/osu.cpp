// The OSU Micro-Benchmarks, versions 5 to 7. Their MB is 10^6 bytes, and their latency is a mean.
#include "import/table.hpp"

namespace hetbench::importing {
namespace {
namespace osu_output {

constexpr Heading headings[] = {{"#size", "size"},
                                {"latency(us)", "mean_ns", microsecond},
                                {"avglatency(us)", "mean_ns", microsecond},
                                {"p50taillat(us)", "p50_ns", microsecond},
                                {"p90taillat(us)", "p90_ns", microsecond},
                                {"p95taillat(us)", "p95_ns", microsecond},
                                {"p99taillat(us)", "p99_ns", microsecond},
                                // These two are over ranks, and not over messages.
                                {"minlatency(us)", ""},
                                {"maxlatency(us)", ""},
                                {"iterations", "samples"},
                                {"validation", ""},
                                {"bandwidth(mb/s)", "bytes_per_second", megabyte},
                                {"bi-bandwidth(mb/s)", "bytes_per_second", megabyte},
                                {"mb/s", "bytes_per_second", megabyte},
                                {"messages/s", "messages_per_second"}};

std::optional<Verb> verb_of(const std::string& title) {
  const Words words = split(title);
  if (words.size() < 2) return {};
  if (has(title, "fetch_and_op") || has(title, "compare_and_swap")) return Verb::atomic;
  if (has(words[0], "_put") || words[1] == "put") return Verb::write;
  if ((has(words[0], "_get") && !has(title, "accumulate")) || words[1] == "get") return Verb::read;
  // Collectives have their own name in this place.
  const bool pairwise =
      words[1] == "latency" || words[1] == "bandwidth" || words[1] == "bi-directional" || words[1].starts_with("multi");
  if (pairwise && !has(title, "accumulate")) return Verb::send;
  return {};
}

std::optional<Case> model_of(std::string_view banner) {
  const std::string title = lower(banner);
  const auto verb = verb_of(title);
  if (!verb) return {};
  const Pattern pattern = has(title, "bi-directional")                            ? Pattern::both_ways
                          : has(title, "bandwidth") || has(title, "message rate") ? Pattern::stream
                                                                                  : Pattern::one_at_a_time;
  Case model = case_of(*verb, pattern, has(title, "openshmem") ? "osu/shmem" : "osu/mpi", "OSU " + std::string(banner));
  if (*verb != Verb::send && pattern == Pattern::one_at_a_time) model.spans = "one operation and its synchronisation";
  return model;
}

/// The device runtime that a title such as "MPI-CUDA Latency Test" names, or else the command's -d. Empty for none.
std::string device_of(const Case& model, const Invocation& invocation) {
  std::string kind = lower(word_after(model.tool, "MPI-"));
  if (kind.empty()) kind = lower(invocation.option({"-d", "--accelerator"}).value_or(""));
  return kind == "rocm" ? "hip" : kind == "managed" ? "cuda" : kind.substr(0, kind.find('_'));
}

/// `ends` are the letters for the sender's and the receiver's buffers. Empty unless there are two.
std::string memory_of(std::vector<std::string> ends, std::string device) {
  if (ends.size() != 2) return {};
  if (device.empty()) device = "cuda";
  for (std::string& end : ends) end = end == "H" ? "host" : end == "D" ? device : device + "-managed";
  return ends[0] == ends[1] ? ends[0] : ends[0] + ":" + ends[1];
}

void read_comment(const Line& line, const std::string& device, Case& model, Settings& settings) {
  for (const char* name : {"Window creation", "Synchronization"}) {
    if (const auto value = after(line.text, name + std::string(":"))) {
      model.transport += (model.transport.empty() ? "" : ", ") + (settings[name] = *value);
    }
  }
  for (const char* name : {"Datatype", "window size", "Number of Sender threads", "Number of Receiver threads",
                           "Number of forked processes in sender", "Number of forked processes in receiver"}) {
    if (const std::string value = word_after(line.text, name + std::string(":")); !value.empty())
      settings[name] = value;
  }
  // "Send Buffer on DEVICE (D) and Receive Buffer on HOST (H)", and its one-sided kin.
  std::vector<std::string> ends;
  for (const std::string_view word : split(line.text)) {
    if (word == "HOST" || word == "DEVICE" || word == "MANAGED") ends.emplace_back(word.substr(0, 1));
  }
  if (ends.size() == 2) model.memory = memory_of(ends, device);
  if (const auto pairs = line.figure_after("[ pairs:")) set_pairs(model, *pairs);
}

void read_test(Lines lines, Case model, const Invocation& invocation, Findings& findings) {
  Settings settings;
  add_command(settings, invocation, {"-m", "--message-size"});
  // In 7.5, only the command line says which buffers are on the device.
  const std::string device = device_of(model, invocation);
  const std::vector<std::string> ends = invocation.arguments({"H", "D", "M", "MD", "MH"});
  if (!device.empty()) {
    model.memory = memory_of(ends, device);
  } else if (std::ranges::count(ends, "H") == std::ssize(ends)) {
    model.memory = "host";
  } else if (findings.options.memory.empty()) {
    model.memory = "host";
    findings.notes.push_back(lines.front().about(
        "taken for host memory despite the D or M, since neither the title nor -d names a device; see --memory"));
  }
  std::optional<Table> table;
  for (const Line& line : lines) {
    // With several datatypes, each has a table of its own under the one title.
    const bool next_datatype = table && table->has_rows() && line.text.starts_with("# Datatype:");
    if (next_datatype) table.emplace(*table->headings(), headings);
    const bool in_preamble = !table || !table->has_rows();
    if (line.text.starts_with("# Size ")) {
      if (!in_preamble) break;
      findings.accounted.insert(&line);
      table.emplace(line, headings);
    } else if (in_preamble && line.text.starts_with('#')) {
      read_comment(line, device, model, settings);
    } else if (auto one = table ? table->row(line, model) : std::nullopt) {
      if (line.text.ends_with(" Fail")) {
        one->status = CaseStatus::failed;
        one->reason = "the tool's own validation of the data failed";
      }
      findings.measurements.push_back({&line, *one, true, settings, table->headings()});
    }
  }
  if (!table) lines.front().refuse("no table follows; the run failed, or the file is cut short");
  table->finish();
  if (model.memory.empty() && findings.options.memory.empty()) {
    lines.front().refuse("the output does not say which buffers were on the device; name them with --memory, as in " +
                         device + " for D D or host:" + device + " for H D");
  }
}

bool is_banner(const Line& line) { return has(line.text, "# OSU "); }

void read(Lines lines, Findings& findings) {
  for (const Lines test : sections(lines, is_banner)) {
    const Invocation invocation = findings.invocation(test.front(), "osu_");
    if (const auto model = model_of(*after(test.front().text, "# OSU"))) {
      read_test(test, *model, invocation, findings);
    } else {
      findings.leave_out(test, "it is not a test between two ranks");
    }
  }
}

}  // namespace osu_output
}  // namespace

const Importer osu{"OSU", osu_output::is_banner, osu_output::read};

}  // namespace hetbench::importing
