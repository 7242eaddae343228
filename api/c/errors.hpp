// How a C call fails: with a status, and a message for hetcomm_last_error.
#pragma once

#include <string>

#include <hetcomm/hetcomm.h>
#include <hetcomm/result.hpp>

namespace hetcomm::c {

/// Keeps `message`, which must last for good, and returns the status. It does not allocate.
[[gnu::cold]] hetcomm_status fail(Status status, const char* message) noexcept;

/// The same with a copy of `message`, or if that is empty, with the status's usual meaning.
[[gnu::cold]] hetcomm_status fail(Status status, const std::string& message) noexcept;

/// For a status that nothing else explains.
[[gnu::cold]] hetcomm_status fail(Status status) noexcept;

/// In a `catch (...)`: fails as the exception says. A thread that is being cancelled goes on unwinding.
[[gnu::cold]] hetcomm_status fail_as_thrown();

/// Throws Error with `invalid_argument`.
[[noreturn, gnu::cold]] void reject(const char* argument, const char* fault);

/// The status of a call on `source`, which may be null, and whose `reason()` explains a failure.
template <class Source>
hetcomm_status explained(Status status, const Source* source) {
  if (status == Status::ok) [[likely]] {
    return HETCOMM_OK;
  }
  // These two leave no reason, so that would be of an earlier call.
  const bool has_reason = source != nullptr && status != Status::timed_out && status != Status::cancelled;
  return has_reason ? fail(status, source->reason()) : fail(status);
}

/// Runs the body of a call that succeeds unless it throws.
template <class Body>
hetcomm_status guarded(Body body) try {
  body();
  return HETCOMM_OK;
} catch (...) {
  return fail_as_thrown();
}

}  // namespace hetcomm::c
