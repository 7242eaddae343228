// hetbench export, and hetbench serve
#include <fmt/format.h>

#include "cli/output.hpp"
#include "cli/values.hpp"
#include "control/process.hpp"
#include "export/formats.hpp"
#include "export/publisher.hpp"

namespace hetbench {
namespace {

[[noreturn]] void become_metrics(std::vector<std::string> arguments, const std::vector<std::string>& paths) {
  arguments.insert(arguments.end(), paths.begin(), paths.end());
  const std::vector<std::string> command = metrics_command(arguments);
  execute(command);
  throw std::system_error(errno, std::generic_category(), command[0]);
}

class ExportCommand : public Command {
  std::vector<Option> options() override {
    return {
        {"files", "PATH", "Results files, or folders of them", &paths_},
        {"--format", "NAME", "prometheus, openmetrics (with timestamps), csv or gbench", &format_},
        {"--out", "FILE", "Where to write, atomically; - for standard output", &out_},
        {"--push", "URL", "Sends the metrics to this Pushgateway instead", &push_},
    };
  }

  int run() override {
    const std::vector<std::string_view> formats{"prometheus", "openmetrics", "csv", "gbench"};
    const std::string format(formats[choose_index("format", format_, formats)]);
    if (!push_.empty()) {
      if (format != "prometheus" || out_ != "-") throw UsageError("--push takes no --out, and no other --format");
      become_metrics({"push", pushgateway_url(push_)}, paths_);
    }
    check_out_option(out_);
    const FileKind kind = format == "csv" ? FileKind::csv : format == "gbench" ? FileKind::gbench : FileKind::metrics;
    Destination out = Destinations(paths_).open("--out", out_, kind);
    if (kind == FileKind::metrics) become_metrics({format, out.is_standard_output() ? "-" : out_}, paths_);
    const std::vector<StoredRun> runs = read_archive(paths_).runs;
    if (std::ranges::all_of(runs, [](const StoredRun& run) { return run.results.cases.empty(); })) {
      throw UsageError(fmt::format("no cases to write as {}; verdicts go only into metrics and reports", format));
    }
    out.write(format == "csv" ? to_csv(runs) : to_gbench(runs));
    return exit_success;
  }

  std::vector<std::string> paths_;
  std::string format_ = "prometheus", out_ = "-", push_;
};

class ServeCommand : public Command {
  std::vector<Option> options() override {
    return {
        {"folder", "DIR", "The folder of results to watch", &folder_},
        {"--listen", "[HOST:]PORT", "Where to answer scrapes of /metrics; port 0 is any that is free", &listen_},
    };
  }

  /// The web server would take a bare port for every interface, and has a syntax of its own for more.
  [[nodiscard]] std::string address() const {
    const std::string text = plain_name(listen_);
    const std::size_t colon = text.rfind(':');
    const std::string host = colon == std::string::npos ? "" : text.substr(0, colon);
    const std::string port = text.substr(colon + 1);
    const bool numeric = !port.empty() && port.size() <= 5 && port.find_first_not_of("0123456789") == std::string::npos;
    if (!numeric || std::stoi(port) > 65535 || host.find_first_of(",+/ ") != std::string::npos) {
      throw UsageError(fmt::format("bad --listen '{}'; give a host and a port, as in 127.0.0.1:9747", listen_));
    }
    return (host.empty() || host == "localhost" ? "127.0.0.1" : host) + ':' + port;
  }

  int run() override {
    if (folder_.empty()) throw UsageError("name the folder of results to serve");
    become_metrics({"serve", address()}, {folder_});
  }

  std::string folder_, listen_ = "127.0.0.1:9747";
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }
std::unique_ptr<Command> serve_command() { return std::make_unique<ServeCommand>(); }

}  // namespace hetbench
