// Times of day, as results hold them.
#pragma once

#include <ctime>
#include <optional>
#include <string>

namespace hetbench {

/// RFC 3339, which is what the schema asks for. Absent if the text is anything else.
std::optional<std::time_t> parse_timestamp(const std::string& text);

/// Such as "2025-01-31T09:30:00Z".
std::string format_timestamp(std::time_t time);

}  // namespace hetbench
