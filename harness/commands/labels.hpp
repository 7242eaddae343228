// --label and --commit: the user's own names for a run.
#pragma once

#include "results/results.hpp"

namespace hetbench {

class LabelOptions {
 public:
  /// Takes "KEY=VALUE". Both throw UsageError.
  void add_label(const std::string& text);
  void set_commit(const std::string& text);

  [[nodiscard]] bool empty() const { return labels_.empty() && commit_.empty(); }

  /// They replace any of the same key. The commit of hetbench's own build is then kept as `hetbench_commit`.
  void apply_to(Results& results) const;

 private:
  RunLabels labels_;
  std::string commit_;
};

}  // namespace hetbench
