// hetbench report
#include <fmt/format.h>

#include "base/errors.hpp"
#include "commands/output.hpp"
#include "commands/results_commands.hpp"
#include "report/page.hpp"

namespace hetbench {
namespace {

std::string page_of(const std::vector<std::string>& paths) try {
  return report::to_html(read_archive(paths));
} catch (const UsageError& error) {
  if (paths.empty() || !paths.back().ends_with(".html")) throw;
  throw UsageError(fmt::format("{}; to draw the page there, give --out {}", error.what(), paths.back()));
}

}  // namespace

int report_command(const ReportOptions& options) {
  report::require_template();
  Destination out = Destinations(options.paths).open("--out", options.out, FileKind::report);
  out.write(page_of(options.paths));
  if (!out.is_standard_output()) fmt::print("Report: {}\n", std::filesystem::absolute(options.out).string());
  return out.was_diverted() ? exit_failure : exit_success;
}

}  // namespace hetbench
