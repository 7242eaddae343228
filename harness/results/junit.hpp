// Verdicts as CI systems show them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hetbench::junit {

enum class Outcome : std::uint8_t { passed, failed, skipped };

struct Test {
  std::string group, name;
  Outcome outcome = Outcome::passed;
  std::string detail;  ///< Its first line is the message of a failed or skipped test.
  double seconds = 0;
};

/// Any of the texts may hold any bytes.
std::string to_xml(const std::string& suite_name, const std::vector<Test>& tests);

}  // namespace hetbench::junit
