// A table of figures under a line of headings, with a row for each message size.
#pragma once

#include "import/importer.hpp"

namespace hetbench::importing {

struct Heading {
  std::string_view text;    ///< In lower case, with no spaces.
  std::string_view metric;  ///< Or "size" or "samples"; empty for a column that is passed over.
  double unit = 1;
};

/// A tool may print "MB" for 10^6 bytes, for 2^20, or no unit at all. Scales `bytes_per_second` by the one of `units`
/// that agrees best with the size and the message rate.
void settle_unit(Case& one, std::initializer_list<double> units, const Line& line);

class Table {
 public:
  /// `line` must outlive it.
  Table(const Line& line, std::span<const Heading> known);

  /// `model` with the figures of this line, if it is a row. Throws for one that is damaged. The rows end at a comment,
  /// or at a line of figures in other columns, since those may be another program's.
  std::optional<Case> row(const Line& line, const Case& model);
  [[nodiscard]] const Line* headings() const { return line_; }
  [[nodiscard]] bool has_rows() const { return decimals_.has_value(); }
  /// Throws if there has been no row.
  void finish() const;

 private:
  const Line* line_;
  std::vector<Heading> columns_;
  std::size_t needed_ = 0;               ///< The columns up to the last that is used.
  bool regular_ = true;                  ///< Whether all of those are known, so that later ones need not be counted.
  std::optional<std::size_t> decimals_;  ///< Of the last figure used in the row before.
  std::size_t cells_ = 0, size_ = 0;     ///< Of that row.
  bool ended_ = false;
};

}  // namespace hetbench::importing
