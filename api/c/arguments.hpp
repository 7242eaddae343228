// Checks and conversions of the arguments that are not handles. Each throws Error, naming the argument.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hetcomm/hetcomm.h>
#include <hetcomm/hetcomm.hpp>

#include "errors.hpp"

namespace hetcomm::c {

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    reject(name, "is null");
  }
  return pointer;
}

template <class T>
std::span<T> list_of(T* items, std::size_t count, const char* name) {
  return {count == 0 ? items : required(items, name), count};
}

/// For an out-parameter that may be null.
template <class T, class Value>
void tell(T* out, const Value& value) noexcept {
  if (out != nullptr) *out = value;
}

/// C's constants have the values of the C++ enumerators; constants.cpp holds them to that.
template <class Enum>
Enum enumerator(std::int32_t value, Enum last, const char* name) {
  if (value < 0 || value > static_cast<std::int32_t>(last)) reject(name, "is none of the constants for it");
  return static_cast<Enum>(value);
}

inline Timeout timeout_of(hetcomm_timeout nanoseconds) noexcept {
  // The conversion has a division, which shows in the time of a short message.
  return nanoseconds == HETCOMM_FOREVER ? forever : Timeout(std::chrono::nanoseconds(nanoseconds));
}

inline AtomicOp atomic_of(std::int32_t operation, std::uint64_t value, std::uint64_t expected) {
  return {enumerator(operation, AtomicOp::Kind::compare_swap, "operation"), value, expected};
}

std::vector<std::string> addresses_of(const char* const* addresses, std::size_t count);

/// Fills `text`, and throws `truncated` if that holds only a prefix.
void copy_text(std::string_view from, char* text, std::size_t capacity);

// Structures that grow. The caller's may be from an earlier release than the library, or from a later one.

/// The caller's `struct_size`.
std::size_t size_of_structure(const void* structure, const char* name);
void read_structure(const void* from, std::span<std::byte> to, const char* name);

/// The fields that the caller lacks are zero. Those that this release lacks must be.
template <class Structure>
Structure read_structure(const Structure* from, const char* name) {
  Structure to{};
  if (from != nullptr) read_structure(from, std::as_writable_bytes(std::span(&to, 1)), name);
  return to;
}

/// Writes as much as the caller has room for. The fields that this release lacks become zero.
template <class Structure>
void write_structure(Structure from, Structure* to, const char* name) {
  from.struct_size = size_of_structure(required(to, name), name);
  std::memset(to, 0, from.struct_size);
  std::memcpy(to, &from, std::min(from.struct_size, sizeof from));
}

// Blocks

Block block_of(const hetcomm_block& block);

/// A C array of blocks as C++ ones, without allocating.
class BlockList {
 public:
  BlockList(const hetcomm_block* blocks, std::size_t count);

  [[nodiscard]] std::span<const Block> span() const noexcept { return {list_.data(), count_}; }

 private:
  union {  // So that only those in use are initialised.
    std::array<Block, max_blocks> list_;
  };
  std::size_t count_;
};

// Transfers

inline hetcomm_result result_of(const Result& result) noexcept {
  return {static_cast<hetcomm_status>(result.status),
          static_cast<std::int32_t>(result.route),
          result.note,
          0,
          result.bytes,
          result.previous};
}

/// Runs the body of a call that has a `result`. It is given a function that stores one, and returns a status.
template <class Body>
[[gnu::always_inline]] inline hetcomm_status transfer(hetcomm_result* out, Body body) try {
  return body([out](const Result& result) {
    if (out != nullptr) *out = result_of(result);
    return result.status;
  });
} catch (...) {
  const hetcomm_status status = fail_as_thrown();
  tell(out, hetcomm_result{.status = status});
  return status;
}

[[gnu::cold]] hetcomm_status fail(Status status, const std::weak_ptr<Endpoint>& endpoint);

/// The status of a call on a request or a remote.
[[gnu::always_inline]] inline hetcomm_status explained(Status status, const std::weak_ptr<Endpoint>& endpoint) {
  return status == Status::ok ? HETCOMM_OK : fail(status, endpoint);
}

}  // namespace hetcomm::c
