// For the importers' tests. The files in samples/ are the tools' own output, on loopback or Soft-RoCE. Those in
// samples/made_up/, and the texts in the tests, are made up in the tools' layouts.
#pragma once

#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "import/import.hpp"

namespace hetbench {

inline const std::string osu_latency =
    "# OSU MPI Latency Test v5.8\n"
    "# Size          Latency (us)\n"
    "0                       1.50\n"
    "8                       2.25\n";

inline std::string sample(const char* name) { return read_input(std::filesystem::path(SAMPLES) / name, 1); }

inline std::vector<Case> cases_of(const std::string& text, const ImportOptions& options = {}) {
  return import_files({{"log", text}}, options).results.cases;
}

inline Case only(const std::string& text, const ImportOptions& options = {}) {
  const std::vector<Case> cases = cases_of(text, options);
  EXPECT_EQ(cases.size(), 1);
  return cases.at(0);
}

inline std::string refusal_of(const std::string& text, const ImportOptions& options = {}) {
  try {
    cases_of(text, options);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

/// What a client prints, or a paste that begins late.
inline std::string from(const std::string& text, std::string_view start) { return text.substr(text.find(start)); }

}  // namespace hetbench
