// cyclictest's --json, which is read as a whole file. Its text is read as any other tool's is.
#pragma once

#include "import/importer.hpp"

namespace hetbench::importing {

bool is_cyclictest_json(std::string_view text);

/// `lines` are those of `file`.
Findings read_cyclictest_json(const ForeignFile& file, Lines lines, const ImportOptions& options);

}  // namespace hetbench::importing
