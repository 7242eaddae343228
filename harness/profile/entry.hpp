// A value in a TOML file, which knows its place when it has to be refused.
#pragma once

#include <toml++/toml.h>

#include <optional>

#include "base/errors.hpp"

namespace hetbench {

class Entry {
 public:
  Entry(const toml::node& node, std::string key) : node_(&node), key_(std::move(key)) {}

  /// "file:line".
  [[nodiscard]] std::string place() const;
  /// Throws UsageError.
  [[noreturn]] void refuse(std::string_view cause) const;

  /// Refuses anything but a table that has only these keys.
  void allow_keys(const std::vector<std::string_view>& keys) const;
  [[nodiscard]] std::optional<Entry> find(std::string_view key) const;
  [[nodiscard]] Entry at(std::string_view key) const;

  /// The items of a list; or else this entry alone.
  [[nodiscard]] std::vector<Entry> items() const;
  /// A string, trimmed, or a number as it would be typed.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool flag() const;

  /// Gives `text()` to a function that throws UsageError, and adds the place to what it throws.
  template <class Parse>
  auto parsed_by(const Parse& parse) const {
    const std::string value = text();
    try {
      return parse(value);
    } catch (const UsageError& error) {
      refuse(error.what());
    }
  }

 private:
  const toml::node* node_;
  std::string key_;
};

/// Throws UsageError, naming the file, the place and the cause.
toml::table parse_toml(std::string_view text, const std::string& file);

}  // namespace hetbench
