// Figures and names as a person reads them.
#pragma once

#include "results/results.hpp"

namespace hetbench {

std::string format_size(std::size_t bytes);

/// Three significant digits, in the unit that suits the metric. Prefixes are decimal: a GB is 10^9 bytes.
std::string format_figure(const std::string& metric, double value);

/// "89.0..94.0 ns", or nothing.
std::string format_interval(const std::string& metric, const Estimate& estimate);

/// "1.20x", and "(tie)" unless the interval excludes 1.
std::string format_ratio(const Estimate& ratio);

/// Under 0.1, two significant digits, so that nothing but 0 is shown as 0.
std::string three_digits(double value);

/// "board=rev2, compiler=gcc".
std::string format_labels(const RunLabels& labels);

/// Its file, and in brackets its commit, time and labels.
std::string describe(const RunIdentity& run);

/// "latency 8 B": what the contenders of one table share.
std::string label_of(const CaseKey& key);

/// The same, but a flow that has figures is named as --flow takes it: "flow 64B@5kHz,deadline=500us".
std::string label_of(const Case& one);

/// As --flow takes it, in the units that make its numbers shortest. A deadline of one period goes without saying.
std::string format_flow(const Flow& flow);

/// Valid UTF-8, with a space for each control character, so that text from a file can neither drive the terminal nor
/// break XML.
std::string printable(const std::string& text);

/// Each one once: "mlx5_0", or "mlx5_0 and mlx5_2".
std::string format_adapters(const std::vector<std::string>& adapters);

using Row = std::vector<std::string>;

/// The first row is the headings. Leaves out columns that are empty below theirs. Those of text are named in `left`.
std::string align(const std::vector<Row>& rows, const Row& left);

}  // namespace hetbench
