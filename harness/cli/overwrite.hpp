// No command writes over a file that it reads.
#pragma once

#include <filesystem>

#include <fmt/format.h>

#include "cli/command.hpp"

namespace hetbench {

/// False if either is absent.
inline bool same_file(const std::filesystem::path& one, const std::filesystem::path& other) {
  std::error_code absent;
  return std::filesystem::equivalent(one, other, absent);
}

/// Throws UsageError if `output`, the value of `option`, is `input` by any name.
inline void refuse_to_overwrite(std::string_view option, const std::string& output,
                                const std::filesystem::path& input) {
  if (output == "-" || !same_file(output, input)) return;
  throw UsageError(fmt::format("{} '{}' would overwrite a file that is being read", option, output));
}

}  // namespace hetbench
