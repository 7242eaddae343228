// Reads JSON that a user supplied. Whatever is wrong with it is a UsageError naming the file, the place and the cause.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace hetbench {

/// A value that knows where it is. It must not outlive its document.
class JsonNode {
 public:
  [[nodiscard]] bool is_object() const;
  [[nodiscard]] bool is_text() const;
  [[nodiscard]] bool is_number() const;

  /// A member that must be there.
  JsonNode operator[](std::string_view key) const;
  /// A member that is there, and is not null.
  [[nodiscard]] std::optional<JsonNode> find(std::string_view key) const;
  /// Of an array or object. The forms with a key give none if that member is absent.
  [[nodiscard]] std::vector<JsonNode> items() const;
  [[nodiscard]] std::vector<JsonNode> items(std::string_view key) const;
  [[nodiscard]] std::vector<JsonNode> members() const;
  [[nodiscard]] std::vector<JsonNode> members(std::string_view key) const;
  [[nodiscard]] std::string key() const { return std::string(key_); }

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] std::string text(std::string_view key, std::string_view otherwise = {}) const;
  [[nodiscard]] bool flag(std::string_view key) const;
  [[nodiscard]] double number() const;
  /// Neither may be negative.
  [[nodiscard]] double figure() const;
  [[nodiscard]] std::uint64_t whole() const;
  [[nodiscard]] std::vector<double> figures() const;

  [[noreturn]] void refuse(const std::string& cause) const;

 private:
  friend class JsonDocument;
  struct Source;
  JsonNode(const Source* source, const nlohmann::json* value, std::string_view key = {})
      : source_(source), value_(value), key_(key) {}
  void expect(bool holds, const char* what) const;

  const Source* source_;
  const nlohmann::json* value_;
  std::string_view key_;
};

class JsonDocument {
 public:
  static constexpr std::size_t deepest = 32;

  JsonDocument(std::string_view text, const std::string& file);
  ~JsonDocument();
  [[nodiscard]] JsonNode root() const;

 private:
  std::unique_ptr<JsonNode::Source> source_;
};

}  // namespace hetbench
