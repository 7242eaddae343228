// hetbench report
#include "cli/command.hpp"

#include <fmt/format.h>

#include "cli/output.hpp"
#include "report/page.hpp"

namespace hetbench {
namespace {

class ReportCommand : public Command {
  std::vector<Option> options() override {
    return {
        {"files", "PATH", "Results of run, gate, validate or import, or folders of them", &paths_},
        {"--out", "FILE", "The page to write; - for standard output", &out_},
    };
  }

  int run() override {
    if (report::page_template.empty()) {
      throw UsageError("this build has no report; install libjs-chart.js and build again");
    }
    check_out_option(out_);
    Destination out = Destinations(paths_).open("--out", out_, FileKind::report);
    constexpr std::string_view placeholder = "HETBENCH_REPORT_DATA";
    std::string page(report::page_template);
    page.replace(page.find(placeholder), placeholder.size(), report::page_data(read_archive(paths_)));
    out.write(page);
    if (!out.is_standard_output()) fmt::print("Report: {}\n", std::filesystem::absolute(out_).string());
    return exit_success;
  }

  std::vector<std::string> paths_;
  std::string out_ = "report.html";
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace hetbench
