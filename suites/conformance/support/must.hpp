// Assertions that end the check by throwing, so that they work in helpers, threads and peer processes alike.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <source_location>
#include <stdexcept>
#include <string>

#include <hetcomm/hetcomm.hpp>

namespace hetcomm::conformance {

using namespace std::chrono_literals;  // NOLINT(google-global-names-in-headers)
using Clock = std::chrono::steady_clock;
using Where = std::source_location;

/// For what must happen. Only a broken rule makes anyone wait this long, however loaded the machine.
inline constexpr auto patience = 20s;
/// For what must not happen, or to let the other side fall asleep. No check depends on its being enough.
inline constexpr auto moment = 10ms;

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

/// A rule was broken.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, Where where = Where::current());
};

/// The transport declares that it lacks a feature, and has been seen to refuse it.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// This machine cannot run the check.
struct NotAvailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A result whose status has been looked at, and which may therefore be dropped.
struct Checked : Result {};

void must(Status status, Status expected = Status::ok, Where where = Where::current());
Checked must(Result result, Status expected = Status::ok, Where where = Where::current());
void must_be_among(Status status, std::initializer_list<Status> expected, Where where = Where::current());
void must_hold(bool condition, const char* what, Where where = Where::current());

void must_mention(const std::string& text, std::string_view word, Where where = Where::current());

/// The call must throw an Error with this status, whose message mentions `word`. Returns the message.
std::string must_throw(Status expected, const std::function<void()>& call, std::string_view word = {},
                       Where where = Where::current());

/// Passes on the result of a system call that the check itself relies on, or throws if it is negative.
int system_call(long result, Where where = Where::current());

/// Runs `body`, and records whatever it throws as a GoogleTest failure.
void record_failures(const std::function<void()>& body);

}  // namespace hetcomm::conformance
