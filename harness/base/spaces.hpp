// Text that was pasted from a web page, a chat or a word processor.
#pragma once

#include <string>

namespace hetbench {

/// With an ordinary space for each of Unicode's others, such as the no-break space, and none of those of no width.
inline std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view wide = "\u00A0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u202F\u205F\u3000";
  constexpr std::string_view invisible = "\u200B\u200E\u200F\u2060\uFEFF";
  std::string plain;
  while (!text.empty()) {
    const std::string_view letter = text.substr(0, text[0] == '\xC2' ? 2 : (text[0] & 0xF0) == 0xE0 ? 3 : 1);
    const auto is_in = [&](std::string_view set) { return letter.size() > 1 && set.find(letter) < set.size(); };
    const bool replaced = is_in(wide) || is_in(invisible);
    if (!is_in(invisible)) plain += replaced ? ' ' : text[0];
    text.remove_prefix(replaced ? letter.size() : 1);
  }
  return plain;
}

}  // namespace hetbench
