// hetbench export, and hetbench serve
#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/values.hpp"
#include "commands/output.hpp"
#include "commands/results_commands.hpp"
#include "export/formats.hpp"
#include "export/publisher.hpp"
#include "os/process.hpp"

namespace hetbench {
namespace {

[[noreturn]] void become_metrics(std::vector<std::string> arguments, const std::vector<std::string>& paths) {
  arguments.insert(arguments.end(), paths.begin(), paths.end());
  const std::vector<std::string> command = metrics_command(arguments);
  execute(command);
  throw std::system_error(errno, std::generic_category(), command[0]);
}

/// The web server would take a bare port for every interface, and has a syntax of its own for more.
std::string listening_address(const std::string& listen) {
  const std::string text = plain_name(listen);
  const std::size_t colon = text.rfind(':');
  const std::string host = colon == std::string::npos ? "" : text.substr(0, colon);
  const std::string port = text.substr(colon + 1);
  const bool numeric = !port.empty() && port.size() <= 5 && port.find_first_not_of("0123456789") == std::string::npos;
  if (!numeric || std::stoi(port) > 65535 || host.find_first_of(",+/ ") != std::string::npos) {
    throw UsageError(fmt::format("bad --listen '{}'; give a host and a port, as in 127.0.0.1:9747", listen));
  }
  return (host.empty() || host == "localhost" ? "127.0.0.1" : host) + ':' + port;
}

}  // namespace

int export_command(const ExportOptions& options) {
  const std::string& format = options.format;
  if (!options.push.empty()) {
    if (format != "prometheus" || options.out != "-") throw UsageError("--push takes no --out, and no other --format");
    become_metrics({"push", pushgateway_url(options.push)}, options.paths);
  }
  const FileKind kind = format == "csv" ? FileKind::csv : format == "gbench" ? FileKind::gbench : FileKind::metrics;
  Destination out = Destinations(options.paths).open("--out", options.out, kind);
  if (kind == FileKind::metrics) become_metrics({format, out.is_standard_output() ? "-" : options.out}, options.paths);
  const std::vector<StoredRun> runs = read_archive(options.paths).runs;
  if (std::ranges::all_of(runs, [](const StoredRun& run) { return run.results.cases.empty(); })) {
    throw UsageError(fmt::format("no cases to write as {}; verdicts go only into metrics and reports", format));
  }
  out.write(format == "csv" ? to_csv(runs) : to_gbench(runs));
  return out.was_diverted() ? exit_failure : exit_success;
}

int serve_command(const ServeOptions& options) {
  if (options.folder.empty()) throw UsageError("name the folder of results to serve");
  become_metrics({"serve", listening_address(options.listen)}, {options.folder});
}

}  // namespace hetbench
