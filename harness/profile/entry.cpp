#include "profile/entry.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/values.hpp"
#include "results/format.hpp"

namespace hetbench {
namespace {

/// toml++ limits the nesting of lists to 256, but follows a dotted key until the stack runs out.
constexpr std::ptrdiff_t most_dots = 5000;

std::string place_of(const toml::source_region& source) {
  return fmt::format("{}:{}", source.path ? *source.path : "", source.begin.line);
}

[[noreturn]] void refuse_at(const toml::source_region& source, std::string_view cause) {
  throw UsageError(printable(fmt::format("{}:{}: {:.1000}", place_of(source), source.begin.column, cause)));
}

}  // namespace

std::string Entry::place() const { return place_of(node_->source()); }

void Entry::refuse(std::string_view cause) const { refuse_at(node_->source(), fmt::format("{}: {}", key_, cause)); }

void Entry::allow_keys(const std::vector<std::string_view>& keys) const {
  if (!node_->is_table()) refuse(fmt::format("expected a table; start each with [[{}]]", key_));
  for (const auto& [key, value] : *node_->as_table()) {
    if (std::ranges::count(keys, key.str()) != 0) continue;
    refuse_at(key.source(),
              fmt::format("unknown key '{:.60}' in a {}; choose from {}", key.str(), key_, fmt::join(keys, ", ")));
  }
}

std::optional<Entry> Entry::find(std::string_view key) const {
  const toml::node* member = node_->as_table()->get(key);
  return member == nullptr ? std::nullopt : std::optional(Entry(*member, std::string(key)));
}

Entry Entry::at(std::string_view key) const {
  const std::optional<Entry> member = find(key);
  if (!member) refuse(fmt::format("'{}' is missing", key));
  return *member;
}

std::vector<Entry> Entry::items() const {
  if (!node_->is_array()) return {*this};
  std::vector<Entry> items;
  for (const toml::node& item : *node_->as_array()) items.emplace_back(item, key_);
  return items;
}

std::string Entry::text() const {
  if (const auto* whole = node_->as_integer()) return std::to_string(whole->get());
  if (const auto* number = node_->as_floating_point()) return fmt::format("{}", number->get());
  if (!node_->is_string()) refuse("expected one string or number");
  const std::string_view text = trim(node_->as_string()->get());
  if (text.empty()) refuse("the string is empty");
  return std::string(text);
}

bool Entry::flag() const {
  if (!node_->is_boolean()) refuse("expected true or false, with no quotes");
  return node_->as_boolean()->get();
}

toml::table parse_toml(std::string_view text, const std::string& file) {
  if (std::ranges::count(text, '.') > most_dots) {
    throw UsageError(fmt::format("{}: the file has more than the limit of {} dots", file, most_dots));
  }
  try {
    return toml::parse(text, file);
  } catch (const toml::parse_error& error) {
    const std::string_view fault = error.description();
    const bool is_of_a_name = fault.find("redefine") != fault.npos || fault.find("table header") != fault.npos;
    constexpr std::string_view advice = ". Text, and a value with a unit, needs straight quotes, as in \"50ms\"";
    refuse_at(error.source(), fmt::format("not valid TOML: {}{}", fault, is_of_a_name ? "" : advice));
  }
}

}  // namespace hetbench
