// The commands that read saved results, or other tools' output, and measure nothing. Each returns its exit code.
#pragma once

#include <string>
#include <vector>

#include "commands/labels.hpp"
#include "import/import.hpp"

namespace hetbench {

struct CompareOptions {
  std::vector<std::string> files, suites, vias;
  std::vector<std::size_t> sizes;
  std::string against;
};
int compare_command(const CompareOptions& options);

struct ImportCommandOptions {
  std::vector<std::string> files;
  ImportOptions import;
  LabelOptions labels;
  std::string out = "-";
};
int import_command(const ImportCommandOptions& options);

struct ReportOptions {
  std::vector<std::string> paths;
  std::string out = "report.html";
};
int report_command(const ReportOptions& options);

struct ExportOptions {
  std::vector<std::string> paths;
  std::string format = "prometheus", out = "-", push;
};
int export_command(const ExportOptions& options);

struct ServeOptions {
  std::string folder, listen = "127.0.0.1:9747";
};
int serve_command(const ServeOptions& options);

}  // namespace hetbench
