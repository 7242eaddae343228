#include "results/json_input.hpp"

#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/errors.hpp"

namespace hetbench {

using nlohmann::json;

struct JsonNode::Source {
  std::string file;
  json root;
};

namespace {

/// Done before parsing, because the parser's own hook for it would halve its speed.
void check_nesting(std::string_view text, const std::string& file) {
  std::ptrdiff_t depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') quoted = !quoted;
    if (quoted) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && std::cmp_greater(++depth, JsonDocument::deepest)) {
      throw UsageError(fmt::format("{}: line {}: nested deeper than the limit of {}", file,
                                   1 + std::ranges::count(text.substr(0, at), '\n'), JsonDocument::deepest));
    }
  }
}

/// Searches, so that reading a sound file spends nothing on keeping its place.
std::optional<std::string> path_to(const json* wanted, const json& from) {
  if (&from == wanted) return "";
  if (!from.is_structured()) return {};
  for (const auto& item : from.items()) {
    if (const auto rest = path_to(wanted, item.value())) {
      return (from.is_array() ? "[" + item.key() + "]" : "." + item.key()) + *rest;
    }
  }
  return {};
}

}  // namespace

JsonDocument::JsonDocument(std::string_view text, const std::string& file) {
  check_nesting(text, file);
  try {
    source_ = std::make_unique<JsonNode::Source>(file, json::parse(text));
  } catch (const json::exception& error) {
    const std::string_view message = error.what();
    const bool cut_short = message.find("unexpected end of input") != std::string_view::npos ||
                           message.find("missing closing quote") != std::string_view::npos;
    throw UsageError(fmt::format("{}: {}: {:.200}", file, cut_short ? "the file is cut short" : "not JSON",
                                 message.substr(message.find("] ") + 2)));
  }
}

JsonDocument::~JsonDocument() = default;

JsonNode JsonDocument::root() const { return {source_.get(), &source_->root}; }

void JsonNode::refuse(const std::string& cause) const {
  const std::string path = *path_to(value_, source_->root);
  throw UsageError(fmt::format("{}: {}{}", source_->file, path.empty() ? "" : "at " + path + ": ", cause));
}

void JsonNode::expect(bool holds, const char* what) const {
  if (!holds) refuse(fmt::format("expected {}, and found {:.40}", what, value_->dump(-1, ' ', true)));
}

bool JsonNode::is_object() const { return value_->is_object(); }
bool JsonNode::is_text() const { return value_->is_string(); }
bool JsonNode::is_number() const { return value_->is_number(); }

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  expect(is_object(), "an object");
  const auto member = value_->find(key);
  if (member == value_->end() || member->is_null()) return {};
  return JsonNode(source_, &*member, member.key());
}

JsonNode JsonNode::operator[](std::string_view key) const {
  const auto member = find(key);
  if (!member) refuse(fmt::format("'{}' is missing", key));
  return *member;
}

std::vector<JsonNode> JsonNode::items() const {
  expect(value_->is_array(), "a list");
  std::vector<JsonNode> all;
  all.reserve(value_->size());
  for (const json& item : *value_) all.push_back({source_, &item});
  return all;
}

std::vector<JsonNode> JsonNode::items(std::string_view key) const {
  const auto member = find(key);
  return member ? member->items() : std::vector<JsonNode>();
}

std::vector<JsonNode> JsonNode::members() const {
  expect(is_object(), "an object");
  std::vector<JsonNode> all;
  for (const auto& [name, value] : value_->get_ref<const json::object_t&>()) all.push_back({source_, &value, name});
  return all;
}

std::vector<JsonNode> JsonNode::members(std::string_view key) const {
  const auto member = find(key);
  return member ? member->members() : std::vector<JsonNode>();
}

const std::string& JsonNode::text() const {
  expect(is_text(), "text");
  return value_->get_ref<const std::string&>();
}

std::string JsonNode::text(std::string_view key, std::string_view otherwise) const {
  const auto member = find(key);
  return member ? member->text() : std::string(otherwise);
}

bool JsonNode::flag(std::string_view key) const {
  const auto member = find(key);
  if (member) member->expect(member->value_->is_boolean(), "true or false");
  return member && member->value_->get<bool>();
}

double JsonNode::number() const {
  expect(is_number(), "a number");
  return value_->get<double>();
}

double JsonNode::figure() const {
  expect(value_->is_number() && value_->get<double>() >= 0, "a number that is not negative");
  return value_->get<double>();
}

std::uint64_t JsonNode::whole() const {
  // Some tools write every number with a decimal point.
  expect(value_->is_number_unsigned() || (figure() < 0x1p63 && figure() == std::floor(figure())), "a whole number");
  return value_->get<std::uint64_t>();
}

std::vector<double> JsonNode::figures() const {
  std::vector<double> all;
  for (const JsonNode& item : items()) all.push_back(item.figure());
  return all;
}

}  // namespace hetbench
