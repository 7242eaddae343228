// The OSU Micro-Benchmarks, versions 5 to 7. Their MB is 10^6 bytes, and their latency is a mean.
#include "import/table.hpp"

namespace hetbench::importing {
namespace {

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

/// From "Send Buffer on DEVICE (D) and Receive Buffer on HOST (H)", and its one-sided kin.
std::string memory_of(const Line& line, const Case& model) {
  std::vector<std::string> ends;
  for (const std::string_view word : split(line.text)) {
    if (word == "HOST") ends.emplace_back("host");
    if (word == "DEVICE") ends.emplace_back(has(model.tool, "ROCM") ? "hip" : "cuda");
    if (word == "MANAGED") ends.emplace_back("cuda-managed");
  }
  if (ends.size() != 2) return model.memory;
  return ends[0] == ends[1] ? ends[0] : ends[0] + ":" + ends[1];
}

void read_test(Lines lines, Case model, Findings& findings) {
  std::optional<Table> table;
  for (const Line& line : lines) {
    if (line.text.starts_with("# Size ")) {
      table.emplace(line, headings);
    } else if (!table && line.text.starts_with('#')) {
      if (has(line.text, "Window creation:") || has(line.text, "Synchronization:")) {
        model.transport += (model.transport.empty() ? "" : ", ") + std::string(*after(line.text, ":"));
      }
      if (has(line.text, " on ")) model.memory = memory_of(line, model);
      if (const auto pairs = line.figure_after("[ pairs:")) set_pairs(model, *pairs);
    } else if (auto one = table ? table->row(line, model) : std::nullopt) {
      if (line.text.ends_with(" Fail")) {
        one->status = CaseStatus::failed;
        one->reason = "the tool's own validation of the data failed";
      }
      findings.readings.push_back({&line, *one});
    }
  }
  if (!table) lines.front().refuse("no table follows; the run failed, or the file is cut short");
  table->finish();
}

bool is_banner(const Line& line) { return has(line.text, "# OSU "); }

void read(Lines lines, Findings& findings) {
  for (const Lines test : sections(lines, is_banner)) {
    if (const auto model = model_of(*after(test.front().text, "# OSU"))) {
      read_test(test, *model, findings);
    } else {
      findings.notes.push_back(test.front().about("left out, since it is not a test between two ranks"));
    }
  }
}

}  // namespace

const Importer osu{"OSU", is_banner, read};

}  // namespace hetbench::importing
