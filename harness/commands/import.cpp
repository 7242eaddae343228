// hetbench import
#include "import/import.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "commands/output.hpp"
#include "commands/results_commands.hpp"
#include "results/format.hpp"

namespace hetbench {
namespace {

constexpr std::size_t most_mebibytes = 64;

std::string summary_of(const Imported& imported) {
  struct Sweep {
    const Case *first, *last;
    std::size_t sizes;
  };
  std::map<CaseKey, Sweep> sweeps;
  for (const Case& one : imported.results.cases) {
    CaseKey key = one.key();
    key.size = 0;
    key.name.clear();
    Sweep& sweep = sweeps.try_emplace(key, Sweep{&one, &one, 0}).first->second;
    sweep.last = &one;
    ++sweep.sizes;
  }
  std::vector<Row> rows{{"suite", "contender", "memory", "cases", "sizes", "figure", "from"}};
  for (const auto& [key, sweep] : sweeps) {
    const std::string sizes =
        format_size(sweep.first->size) + (sweep.sizes > 1 ? ".." + format_size(sweep.last->size) : "");
    rows.push_back({key.axis.empty() ? key.suite : fmt::format("{}, {}: {}", key.suite, key.axis, key.variant), key.via,
                    key.memory, std::to_string(sweep.sizes), sweep.first->name.empty() ? sizes : "",
                    sweep.first->metric, sweep.first->tool});
  }
  std::string text = align(rows, {"suite", "contender", "memory", "sizes", "figure", "from"});
  for (const Case& one : imported.results.cases) {
    if (one.name.empty() || one.status == CaseStatus::ok) continue;
    text += printable(fmt::format("{}: {}: {}", case_status_names.at(static_cast<std::size_t>(one.status)), one.name,
                                  one.reason)) +
            '\n';
  }
  for (const std::string& note : imported.notes) text += "note: " + printable(note) + '\n';
  return text;
}

}  // namespace

int import_command(const ImportCommandOptions& options) {
  if (options.files.empty()) throw UsageError("name a file to import; see hetbench import --help");
  Destination out = Destinations(options.files).open("--out", options.out, FileKind::imports);
  std::vector<ForeignFile> files;
  files.reserve(options.files.size());
  for (const std::string& name : options.files) files.push_back({name, read_input(name, most_mebibytes)});
  Imported imported = import_files(files, options.import);
  options.labels.apply_to(imported.results);
  return deliver(summary_of(imported), {{out, [&] { return to_json(imported.results); }}});
}

}  // namespace hetbench
