#include "errors.hpp"

#include <cxxabi.h>
#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <new>
#include <optional>

namespace hetcomm::c {
namespace {

thread_local const char* lasting_message = "";  // Null while the thread's copy is the message.

/// Holds each thread's copy. A thread_local string would be gone when exit handlers, which may make calls, run.
std::optional<pthread_key_t> copy_key() noexcept {
  static const std::optional<pthread_key_t> key = []() -> std::optional<pthread_key_t> {
    pthread_key_t made{};
    if (::pthread_key_create(&made, std::free) != 0) return std::nullopt;
    return made;
  }();
  return key;
}

bool keep_copy(const char* message) noexcept {
  if (!copy_key()) return false;
  void* const old = ::pthread_getspecific(*copy_key());
  char* const copy = ::strdup(message);
  const bool is_kept = copy != nullptr && ::pthread_setspecific(*copy_key(), copy) == 0;
  std::free(is_kept ? old : copy);
  return is_kept;
}

hetcomm_status fail_with_copy(Status status, const char* message) noexcept {
  return *message != '\0' && keep_copy(message) ? fail(status, nullptr) : fail(status);
}

const char* usual_meaning(Status status) noexcept {
  switch (status) {
    case Status::timed_out:
      return "the time ran out";
    case Status::cancelled:
      return "it was taken back by a cancel, or by a close or abort on this side";
    case Status::closed:
      return "the peer, or this side, has closed";
    case Status::disconnected:
      return "the peer died, aborted or was cut off";
    case Status::invalid_argument:
      return "the call was wrong, and had no effect";
    case Status::failed:
      return "a resource was refused, a device failed to copy, or the peer broke the protocol";
    default:
      return to_string(status).data();  // NOLINT(bugprone-suspicious-stringview-data-usage): of a literal.
  }
}

}  // namespace

hetcomm_status fail(Status status, const char* message) noexcept {
  lasting_message = message;
  return static_cast<hetcomm_status>(status);
}

hetcomm_status fail(Status status, const std::string& message) noexcept {
  return fail_with_copy(status, message.c_str());
}

hetcomm_status fail(Status status) noexcept { return fail(status, usual_meaning(status)); }

hetcomm_status fail_as_thrown() try { throw; } catch (const Error& error) {
  return fail_with_copy(error.status(), error.what());
} catch (const std::bad_alloc&) {
  return fail(Status::failed, "out of memory");
} catch (const std::exception& error) {
  return fail_with_copy(Status::failed, error.what());
} catch (const abi::__forced_unwind&) {
  throw;
} catch (...) {
  return fail(Status::failed, "a device's runtime threw an exception of unknown type");
}

void reject(const char* argument, const char* fault) {
  throw Error(Status::invalid_argument, std::string("`") + argument + "` " + fault);
}

}  // namespace hetcomm::c

using namespace hetcomm;

hetcomm_status hetcomm_refuse(const char* message) {
  return c::guarded([&] { throw Error(Status::invalid_argument, message != nullptr ? message : "message is null"); });
}

const char* hetcomm_last_error() {
  if (c::lasting_message != nullptr) return c::lasting_message;
  const auto* const copy = static_cast<const char*>(::pthread_getspecific(*c::copy_key()));
  return copy != nullptr ? copy : "";
}

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): each is a view of a literal.
const char* hetcomm_version() { return version().data(); }

const char* hetcomm_status_name(hetcomm_status status) {
  return status >= 0 && status <= UINT8_MAX ? to_string(static_cast<Status>(status)).data() : "unknown";
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
