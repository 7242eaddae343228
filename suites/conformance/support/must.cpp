#include "support/must.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <gtest/gtest.h>

namespace hetcomm::conformance {
namespace {

std::string located(const std::string& message, Where where) {
  const std::string_view path = where.file_name();
  return std::string(path.substr(path.rfind('/') + 1)) + ":" + std::to_string(where.line()) + ": " + message;
}

}  // namespace

Failure::Failure(const std::string& message, Where where) : std::runtime_error(located(message, where)) {}

void must(Status status, Status expected, Where where) { must_be_among(status, {expected}, where); }

Checked must(Result result, Status expected, Where where) {
  must(result.status, expected, where);
  return {result};
}

void must_be_among(Status status, std::initializer_list<Status> expected, Where where) {
  if (std::ranges::find(expected, status) != expected.end()) return;
  std::string wanted;
  for (const Status each : expected) wanted += (wanted.empty() ? "" : " or ") + std::string(to_string(each));
  throw Failure("expected " + wanted + ", got " + std::string(to_string(status)), where);
}

void must_hold(bool condition, const char* what, Where where) {
  if (!condition) throw Failure(std::string("expected that ") + what, where);
}

void must_mention(const std::string& text, std::string_view word, Where where) {
  if (text.find(word) == std::string::npos)
    throw Failure("'" + text + "' does not mention '" + std::string(word) + "'", where);
}

std::string must_throw(Status expected, const std::function<void()>& call, std::string_view word, Where where) {
  const std::string wanted = "expected an Error with status " + std::string(to_string(expected));
  try {
    call();
  } catch (const Error& error) {
    std::string message = error.what();
    if (error.status() != expected) {
      throw Failure(wanted + ", got " + std::string(to_string(error.status())) + ": " + message, where);
    }
    if (message.empty() || message.find(word) == std::string::npos) {
      throw Failure(wanted + " that names '" + std::string(word) + "', got: " + message, where);
    }
    return message;
  }
  throw Failure(wanted + ", but the call succeeded", where);
}

int system_call(long result, Where where) {
  if (result < 0) throw Failure("a system call failed: " + std::generic_category().message(errno), where);
  return static_cast<int>(result);
}

void record_failures(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    ADD_FAILURE_AT(nullptr, -1) << "unexpected Error, " << to_string(error.status()) << ": " << error.what();
  } catch (const std::exception& error) {
    ADD_FAILURE_AT(nullptr, -1) << error.what();
  }
}

}  // namespace hetcomm::conformance
