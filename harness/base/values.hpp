// The values of options, as people type them. Each function throws UsageError, naming the value and what is valid.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/errors.hpp"

namespace hetbench {

std::string_view trim(std::string_view text);

/// Trimmed, and in lower case up to any `@`: what follows that is the name of a device.
std::string plain_name(std::string_view name);

/// Whether a contender is one of our own.
inline bool is_hetcomm(std::string_view via) { return plain_name(via).starts_with("hetcomm/"); }

/// The one of `choices` with this name, in any case.
std::size_t choose_index(std::string_view what, std::string_view name, const std::vector<std::string_view>& choices);

template <class Named>
const Named& choose(std::string_view what, std::string_view name, const std::vector<Named>& choices) {
  std::vector<std::string_view> names;
  names.reserve(choices.size());
  for (const Named& choice : choices) names.push_back(choice.name);
  return choices[choose_index(what, name, names)];
}

/// "KIND", "KIND@DEVICE", or two of those with a colon between. Returns it in one spelling, fit for a case's name.
std::string parse_memory(std::string_view text, const std::vector<std::string_view>& kinds);

/// Sizes such as "8", "4KiB" and "1MB", and ranges such as "8..4MiB". Returns them in rising order, each once.
std::vector<std::size_t> parse_sizes(const std::vector<std::string>& texts);

/// For a size such as "2Mb", a sentence that says how to write it plainly. Otherwise empty.
std::string doubt_about_size(std::string_view text);

/// "10s", "250us". A bare number is ambiguous, and so is refused.
std::chrono::nanoseconds parse_duration(std::string_view option, std::string_view text);

/// "25000", "25k".
double parse_rate(std::string_view text);
/// The same, but absent for anything else.
std::optional<double> rate_in(std::string_view text);

/// "5%", or "5". Returns a share. A bare number under 1 is ambiguous, and so is refused.
double parse_percentage(std::string_view option, std::string_view text);

/// "0.01%", up to "100%", or "0". Any other bare number may be a count, a share or a percentage, and so is refused.
double parse_share(std::string_view option, std::string_view text);

/// "1.1", "1.1x".
double parse_factor(std::string_view text);

/// "5 GB/s", "40 Gbit/s". Returns bytes a second.
double parse_bandwidth(std::string_view text);

std::uint64_t parse_whole(std::string_view option, std::string_view text);

}  // namespace hetbench
