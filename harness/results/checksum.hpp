// The last line of a file that people are apt to edit. It shows whether anybody has.
#pragma once

#include <string>
#include <string_view>

#include <boost/crc.hpp>
#include <fmt/format.h>

namespace hetbench {

/// A comment in the file's own syntax.
struct ChecksumLine {
  std::string_view before, after;

  [[nodiscard]] std::string added_to(std::string_view text) const {
    boost::crc_32_type crc;
    crc.process_bytes(text.data(), text.size());
    return fmt::format("{}{} replaces this file only while it is unedited. Checksum: {:08x}{}\n", text, before,
                       crc.checksum(), after);
  }

  [[nodiscard]] bool matches(std::string_view text) const {
    const std::size_t length = added_to("").size();
    return text.size() >= length && text == added_to(text.substr(0, text.size() - length));
  }
};

inline constexpr ChecksumLine draft_checksum{"# hetbench probe", ""};
inline constexpr ChecksumLine markdown_checksum{"\n<!-- hetbench gate", " -->"};

}  // namespace hetbench
