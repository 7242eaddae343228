#include "import/table.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace hetbench::importing {
namespace {

constexpr std::size_t most_words_in_heading = 4;

/// The longest known heading that these words begin with, and how many words it has.
std::pair<const Heading*, std::size_t> match(std::span<const std::string_view> words, std::span<const Heading> known) {
  std::pair<const Heading*, std::size_t> best{nullptr, 1};
  std::string joined;
  for (std::size_t count = 1; count <= std::min(words.size(), most_words_in_heading); ++count) {
    joined += lower(words[count - 1]);
    if (const auto found = std::ranges::find(known, joined, &Heading::text); found != known.end()) {
      best = {&*found, count};
    }
  }
  return best;
}

std::size_t decimals_of(std::string_view word) { return after(word, ".").value_or("").size(); }

}  // namespace

void settle_unit(Case& one, std::initializer_list<double> units, const Line& line) {
  if (!one.metrics.contains("bytes_per_second") || !one.metrics.contains("messages_per_second")) {
    line.refuse("the bandwidth or the message rate is missing, so the unit cannot be told");
  }
  double& printed = one.metrics.at("bytes_per_second");
  const double expected = one.metrics.at("messages_per_second") * static_cast<double>(one.size);
  printed *= std::ranges::min(units, {}, [&](double unit) { return std::abs(printed * unit - expected); });
}

Table::Table(const Line& line, std::span<const Heading> known) : line_(&line) {
  const Words words = split(line.text);
  bool all_known = true;
  for (std::size_t at = 0; at < words.size();) {
    const auto [heading, count] = match(std::span(words).subspan(at), known);
    all_known = all_known && heading != nullptr;
    if (heading != nullptr || !words[at].starts_with('('))
      columns_.push_back(heading != nullptr ? *heading : Heading{});
    if (heading != nullptr && !heading->metric.empty()) {
      needed_ = columns_.size();
      regular_ = all_known;
    }
    at += count;
  }
  if (std::ranges::none_of(columns_, [](const Heading& column) { return has(column.metric, "_"); })) {
    line.refuse("no heading here names a time or a rate in a known unit; cycles cannot be converted");
  }
}

std::optional<Case> Table::row(const Line& line, const Case& model) {
  const Words cells = split(line.text);
  ended_ = ended_ || (cells_ != 0 && line.text.starts_with('#'));
  if (ended_ || !number(cells[0])) return {};
  if (cells.size() > 1 && std::isdigit(static_cast<unsigned char>(cells[1][0])) == 0) {
    // A launcher's remarks may begin with a number too, and IMB says why it left out a size.
    const bool next_size = size_ != 0 && number(cells[0]) == 2.0 * static_cast<double>(size_);
    const bool explained = cells[1] == "more" || has(line.text, "time-out") || has(line.text, "out-of-mem");
    if (cells[1].ends_with("nan") || cells[1] == "inf" || (next_size && !explained))
      line.refuse("the row has no figure");
    return {};
  }
  ended_ = cells_ != 0 && cells.size() > cells_ + 1;
  if (ended_) return {};
  if (cells.size() < needed_ || (!regular_ && cells.size() != columns_.size())) {
    line.refuse(fmt::format("the row has {} of the {} columns of line {}{}", cells.size(), columns_.size(),
                            line_->place, cells.size() < needed_ ? "; the file may be cut short" : ""));
  }
  if (!line.ended && cells.size() == needed_ &&
      decimals_of(cells.back()) < std::max<std::size_t>(2, decimals_.value_or(0))) {
    line.refuse("the file ends in this figure, with no newline, so it may be cut short");
  }
  decimals_ = decimals_of(cells[needed_ - 1]);
  Case one = model;
  for (std::size_t at = 0; at < needed_; ++at) {
    const std::string_view metric = columns_[at].metric;
    if (metric.empty()) continue;
    const double value = line.figure(cells[at]) * columns_[at].unit;
    if (metric == "size") {
      one.size = static_cast<std::size_t>(value);
    } else if (metric == "samples") {
      one.samples = static_cast<std::uint64_t>(value);
    } else {
      one.metrics[std::string(metric)] = value;
    }
  }
  cells_ = cells.size();
  size_ = one.size;
  return one;
}

void Table::finish() const {
  if (!has_rows()) line_->refuse("the table has no rows; the run failed, or the file is cut short");
}

}  // namespace hetbench::importing
