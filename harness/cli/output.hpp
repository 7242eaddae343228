// What a command shows while it works, and where its documents go.
#pragma once

#include <string>
#include <vector>

#include "control/run.hpp"

namespace hetbench {

/// `measure`, with Ctrl-C caught and progress on standard error: a bar on a terminal, elsewhere a line for each tenth.
Measured measure_with_progress(const Plan& plan);

/// The value of an option such as --out: a file, `-` for standard output, or empty for nowhere.
class Destination {
 public:
  /// Throws UsageError if it cannot be written, so that no measurement is spent first.
  Destination(std::string_view option, std::string path);

  [[nodiscard]] bool wanted() const { return !path_.empty(); }
  [[nodiscard]] bool is_standard_output() const { return path_ == "-" || path_ == "/dev/stdout"; }
  void write(const std::string& content) const;

 private:
  std::string path_;
};

struct Document {
  const Destination& destination;
  std::function<std::string()> content;
};

/// Prints `summary`, on standard error if a document takes standard output, and writes the documents that are wanted.
/// Neither a full disk nor a closed standard output costs another copy: the first error is thrown after all were tried.
void deliver(const std::string& summary, const std::vector<Document>& documents);

}  // namespace hetbench
