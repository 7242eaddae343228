// hetbench import
#include <fmt/format.h>

#include "cli/output.hpp"
#include "cli/values.hpp"
#include "import/import.hpp"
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
    Sweep& sweep = sweeps.try_emplace(key, Sweep{&one, &one, 0}).first->second;
    sweep.last = &one;
    ++sweep.sizes;
  }
  std::vector<Row> rows{{"suite", "contender", "memory", "cases", "sizes", "figure", "from"}};
  for (const auto& [key, sweep] : sweeps) {
    const std::string sizes =
        format_size(sweep.first->size) + (sweep.sizes > 1 ? ".." + format_size(sweep.last->size) : "");
    rows.push_back({key.axis.empty() ? key.suite : fmt::format("{}, {}: {}", key.suite, key.axis, key.variant), key.via,
                    key.memory, std::to_string(sweep.sizes), sizes, sweep.first->metric, sweep.first->tool});
  }
  std::string text = align(rows, {"suite", "contender", "memory", "sizes", "figure", "from"});
  for (const std::string& note : imported.notes) text += "note: " + printable(note) + '\n';
  return text;
}

class ImportCommand : public Command {
  std::vector<Option> options() override {
    return {
        {"files", "FILE", "Output of OSU, Intel MPI Benchmarks, perftest, ucx_perftest, sockperf or iperf3", &files_},
        {"--via", "NAME", "What to call the contender, as stack/transport [after the tool]", &via_},
        {"--size", "SIZE", "The message size, where the output does not give it", &size_},
        {"--memory", "KIND", "Where the buffers were, as cuda or host:cuda, where the output does not say", &memory_},
        {"--test", "NAME", "What ucx_perftest was given as -t, where the output does not say", &test_},
        {"--out", "FILE", "Saves the results as JSON; - for standard output", &out_},
    };
  }

  [[nodiscard]] ImportOptions import_options() const {
    ImportOptions options{.via = std::string(trim(via_)), .test = plain_name(test_)};
    if (!memory_.empty())
      options.memory = parse_memory(memory_, {"host", "cuda", "cuda-managed", "hip", "hip-managed", "sycl", "openacc"});
    const std::size_t slash = options.via.find('/');
    if (!via_.empty() && (slash == 0 || slash == std::string::npos || slash + 1 == options.via.size())) {
      throw UsageError(fmt::format("bad --via '{}'; give stack/transport, as in mpi/infiniband", via_));
    }
    if (size_.empty()) return options;
    const std::vector<std::size_t> sizes = parse_sizes({size_});
    if (sizes.size() != 1) throw UsageError(fmt::format("bad --size '{}'; import takes one size", size_));
    options.size = sizes[0];
    return options;
  }

  int run() override {
    if (files_.empty()) throw UsageError("name a file to import; see hetbench import --help");
    const ImportOptions options = import_options();
    Destination out = Destinations(files_).open("--out", out_, FileKind::imports);
    std::vector<ForeignFile> files;
    files.reserve(files_.size());
    for (const std::string& name : files_) files.push_back({name, read_input(name, most_mebibytes)});
    const Imported imported = import_files(files, options);
    deliver(summary_of(imported), {{out, [&] { return to_json(imported.results); }}});
    return exit_success;
  }

  std::vector<std::string> files_;
  std::string via_, size_, memory_, test_, out_ = "-";
};

}  // namespace

std::unique_ptr<Command> import_command() { return std::make_unique<ImportCommand>(); }

}  // namespace hetbench
