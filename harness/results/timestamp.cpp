#include "results/timestamp.hpp"

#include <cstring>

#include <fmt/chrono.h>

namespace hetbench {

std::optional<std::time_t> parse_timestamp(const std::string& text) {
  std::tm parts{};
  const bool spaced = text.find('T') == std::string::npos;
  const char* rest = strptime(text.c_str(), spaced ? "%F %T" : "%FT%T", &parts);
  if (rest != nullptr && *rest == '.') rest += std::strspn(rest, ".0123456789");
  if (rest != nullptr) rest = strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0') return {};
  const long offset = parts.tm_gmtoff;
  return timegm(&parts) - offset;
}

std::string format_timestamp(std::time_t time) { return fmt::format("{:%FT%TZ}", fmt::gmtime(time)); }

}  // namespace hetbench
