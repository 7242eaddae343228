// What the harness's fuzzers share. Each of its parsers takes text, and throws only UsageError.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

#include "base/errors.hpp"

namespace hetbench::fuzz {

inline std::string text_of(const std::uint8_t* data, std::size_t size) { return {data, data + size}; }

inline void check(bool holds, const char* what) {
  if (holds) return;
  tell_user(std::string("fuzz: it does not hold that ") + what + "\n");
  std::abort();
}

/// Nothing if it is refused. Any other exception ends the fuzzer.
template <class Parse>
auto unless_refused(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const UsageError& error) {
    check(*error.what() != '\0', "a refusal has a reason");
    return std::nullopt;
  }
}

}  // namespace hetbench::fuzz
