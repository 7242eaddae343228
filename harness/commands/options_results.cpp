// The options of the commands that read saved results.
#include "base/values.hpp"
#include "commands/gate_stored.hpp"
#include "commands/options.hpp"
#include "commands/results_commands.hpp"

namespace hetbench {
namespace {

const CLI::Validator stack_and_transport(
    [](Text& via) -> std::string {
      via = std::string(trim(via));
      const std::size_t slash = via.find('/');
      if (slash != 0 && slash != Text::npos && slash + 1 != via.size()) return {};
      return "bad name '" + via + "'; give stack/transport, as in mpi/infiniband";
    },
    "");

void add_out(CLI::App& command, std::string& out, const std::string& help) {
  command.add_option("--out", out, help + "; - for standard output")->type_name("FILE")->capture_default_str();
}

}  // namespace

void add_label_options(CLI::App& command, LabelOptions& options) {
  const auto labels = [&](const Texts& texts) {
    for (const Text& text : texts) options.add_label(text);
  };
  command
      .add_option_function<Texts>("--label", labels,
                                  "A name of your own for the run, as in board=rev2; may be repeated")
      ->type_name("KEY=VALUE");
  const auto commit = [&](const Text& text) { options.set_commit(text); };
  command
      .add_option_function<Text>("--commit", commit,
                                 "The version of what is measured [for hetcomm, that of this build]")
      ->type_name("ID");
}

void add_stored_gate_options(CLI::App& command, StoredGateOptions& options) {
  CLI::Option* const history =
      command.add_option("--history", options.history, "Judges NEW against the earlier runs in this folder")
          ->type_name("DIR");
  command.add_option("--since", options.filter.since, "Starts the history at this commit or file, to accept a change")
      ->type_name("RUN")
      ->needs(history);
  as_list(command.add_option("--same-label", options.filter.same_labels,
                             "Takes only runs that agree with NEW in these labels"))
      ->needs(history);
  command.add_flag("--absolute", options.absolute,
                   "Of stored runs, judges each case's own figure, and not its ratio to its baseline");
}

Action declare_compare(CLI::App& command) {
  const auto options = std::make_shared<CompareOptions>();
  command.add_option("files", options->files, "Results, from run or import")->type_name("FILE");
  command
      .add_option("--against", options->against,
                  "The contender to set all others against [the same in the first file, or its best]")
      ->type_name("NAME");
  as_list(command.add_option("--suite", options->suites, "Only these suites"));
  as_list(command.add_option("--via", options->vias, "Only these contenders"));
  const auto sizes = [options](const Texts& texts) { options->sizes = parse_sizes(texts); };
  as_list(command.add_option_function<Texts>("--size", sizes, "Only these sizes"));
  return [options] { return compare_command(*options); };
}

Action declare_import(CLI::App& command) {
  const auto options = std::make_shared<ImportCommandOptions>();
  ImportOptions& import = options->import;
  command
      .add_option("files", options->files,
                  "Output of Google Benchmark, OSU, Intel MPI Benchmarks, perftest, ucx_perftest, sockperf, iperf3 or "
                  "cyclictest")
      ->type_name("FILE");
  command.add_option("--via", import.via, "What to call the contender, as stack/transport [after the tool]")
      ->type_name("NAME")
      ->transform(stack_and_transport);
  const auto size = [&import](const Text& text) {
    const std::vector<std::size_t> sizes = parse_sizes({text});
    if (sizes.size() != 1) throw UsageError("bad --size '" + text + "'; import takes one size");
    import.size = sizes[0];
  };
  command.add_option_function<Text>("--size", size, "The message size, where the output does not give it")
      ->type_name("SIZE");
  command
      .add_option("--memory", import.memory,
                  "Where the buffers were, as cuda or host:cuda, where the output does not say")
      ->type_name("KIND")
      ->transform([](const Text& text) {
        return parse_memory(text, {"host", "cuda", "cuda-managed", "hip", "hip-managed", "sycl", "openacc"});
      });
  command.add_option("--test", import.test, "What ucx_perftest was given as -t, where the output does not say")
      ->type_name("NAME")
      ->transform([](const Text& text) { return plain_name(text); });
  add_label_options(command, options->labels);
  add_out(command, options->out, "Saves the results as JSON");
  return [options] { return import_command(*options); };
}

Action declare_report(CLI::App& command) {
  const auto options = std::make_shared<ReportOptions>();
  command.add_option("files", options->paths, "Results of run, gate, validate or import, or folders of them")
      ->type_name("PATH");
  add_out(command, options->out, "The page to write");
  return [options] { return report_command(*options); };
}

Action declare_export(CLI::App& command) {
  const auto options = std::make_shared<ExportOptions>();
  command.add_option("files", options->paths, "Results files, or folders of them")->type_name("PATH");
  command.add_option("--format", options->format, "prometheus, openmetrics (with timestamps), csv or gbench")
      ->type_name("NAME")
      ->capture_default_str()
      ->transform([](const Text& text) {
        const std::vector<std::string_view> formats{"prometheus", "openmetrics", "csv", "gbench"};
        return Text(formats[choose_index("format", text, formats)]);
      });
  add_out(command, options->out, "Where to write, atomically");
  command.add_option("--push", options->push, "Sends the metrics to this Pushgateway instead")->type_name("URL");
  return [options, &command] {
    const Text extension = plain_name(std::filesystem::path(options->out).extension().string());
    if (command.count("--format") == 0 && extension == ".csv") options->format = "csv";
    if (command.count("--format") == 0 && extension == ".json") options->format = "gbench";
    return export_command(*options);
  };
}

Action declare_serve(CLI::App& command) {
  const auto options = std::make_shared<ServeOptions>();
  command.add_option("folder", options->folder, "The folder of results to watch")->type_name("DIR");
  command.add_option("--listen", options->listen, "Where to answer scrapes of /metrics; port 0 is any that is free")
      ->type_name("[HOST:]PORT")
      ->capture_default_str();
  return [options] { return serve_command(*options); };
}

}  // namespace hetbench
