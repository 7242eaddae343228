// hetbench report
#include <fmt/format.h>

#include "base/errors.hpp"
#include "commands/output.hpp"
#include "commands/results_commands.hpp"
#include "report/page.hpp"

namespace hetbench {

int report_command(const ReportOptions& options) {
  if (report::page_template.empty()) {
    throw UsageError("this build has no report; install libjs-chart.js and build again");
  }
  check_out_option(options.out);
  Destination out = Destinations(options.paths).open("--out", options.out, FileKind::report);
  constexpr std::string_view placeholder = "HETBENCH_REPORT_DATA";
  std::string page(report::page_template);
  page.replace(page.find(placeholder), placeholder.size(), report::page_data(read_archive(options.paths)));
  out.write(page);
  if (!out.is_standard_output()) fmt::print("Report: {}\n", std::filesystem::absolute(options.out).string());
  return exit_success;
}

}  // namespace hetbench
