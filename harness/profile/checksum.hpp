// The last line of a drafted profile, which shows whether anybody has edited it since.
#pragma once

#include <string>
#include <string_view>

#include <boost/crc.hpp>
#include <fmt/format.h>

namespace hetbench {

inline std::string with_checksum(std::string_view draft) {
  boost::crc_32_type crc;
  crc.process_bytes(draft.data(), draft.size());
  return fmt::format("{}# hetbench probe replaces this file only while it is unedited. Checksum: {:08x}\n", draft,
                     crc.checksum());
}

inline bool matches_checksum(std::string_view text) {
  const std::size_t last_line = with_checksum("").size();
  return text.size() >= last_line && text == with_checksum(text.substr(0, text.size() - last_line));
}

}  // namespace hetbench
