#include "commands/labels.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/values.hpp"
#include "results/format.hpp"
#include "results/named_case.hpp"

namespace hetbench {
namespace {

/// Every label becomes a column of CSV, and a part of a series in Prometheus.
constexpr std::size_t most_labels = 100, most_bytes = 1000;

/// `$(cat VERSION)` may end in a carriage return, which must not make it another version.
std::string checked_text(std::string_view option, std::string_view text) {
  if (text.size() > most_bytes)
    throw UsageError(fmt::format("{} is longer than the limit of {} bytes", option, most_bytes));
  return valid_utf8(trim(text));
}

}  // namespace

void LabelOptions::add_label(const std::string& text) {
  const std::size_t sign = text.find('=');
  const std::string key = checked_text("--label", std::string_view(text).substr(0, sign));
  if (sign == std::string::npos || key.empty()) {
    throw UsageError(fmt::format("bad --label '{}'; give KEY=VALUE, as in board=rev2", printable(text)));
  }
  const std::string value = checked_text("--label", std::string_view(text).substr(sign + 1));
  if (const auto [label, added] = labels_.try_emplace(key, value); label->second != value) {
    throw UsageError(printable(fmt::format("--label gives '{}' two values: '{}' and '{}'", key, label->second, value)));
  }
  if (labels_.size() > most_labels) throw UsageError(fmt::format("more labels than the limit of {}", most_labels));
}

void LabelOptions::set_commit(const std::string& text) {
  commit_ = checked_text("--commit", text);
  if (commit_.empty()) throw UsageError("--commit is empty; give a commit, a tag or a build number");
}

void LabelOptions::apply_to(Results& results) const {
  for (const auto& [key, value] : labels_) results.labels[key] = value;
  if (commit_.empty()) return;
  auto& context = results.context;
  if (context.contains("commit") && !context.contains("imported_from")) {
    context.try_emplace("hetbench_commit", context["commit"]);
  }
  context["commit"] = commit_;
}

}  // namespace hetbench
