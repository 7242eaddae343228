// Numbers as peers exchange them: little-endian, and unaligned.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>

namespace hetcomm::detail {

template <class T>
concept WireScalar = std::is_integral_v<T> || std::is_enum_v<T>;

/// Writes fields one after another. The caller provides the room.
class WireWriter {
 public:
  explicit WireWriter(std::span<std::byte> bytes) noexcept : at_(bytes.data()) {}

  template <class... Fields>
  void operator()(const Fields&... fields) noexcept {
    (put(fields), ...);
  }

 private:
  template <WireScalar T>
  void put(T value) noexcept {
    auto bytes = std::bit_cast<std::array<std::byte, sizeof(T)>>(value);
    if constexpr (std::endian::native == std::endian::big) std::ranges::reverse(bytes);
    put(bytes);
  }
  template <class Byte, std::size_t size>
  void put(const std::array<Byte, size>& bytes) noexcept {
    static_assert(sizeof(Byte) == 1);
    std::memcpy(at_, bytes.data(), size);
    at_ += size;
  }

  std::byte* at_;
};

/// Reads what WireWriter wrote. An enumeration may come out with any value of its underlying type.
class WireReader {
 public:
  explicit WireReader(std::span<const std::byte> bytes) noexcept : at_(bytes.data()) {}

  template <class... Fields>
  void operator()(Fields&... fields) noexcept {
    (get(fields), ...);
  }

 private:
  template <WireScalar T>
  void get(T& value) noexcept {
    static_assert(!std::is_same_v<T, bool>, "not every byte is a bool");
    std::array<std::byte, sizeof(T)> bytes{};
    get(bytes);
    if constexpr (std::endian::native == std::endian::big) std::ranges::reverse(bytes);
    value = std::bit_cast<T>(bytes);
  }
  template <class Byte, std::size_t size>
  void get(std::array<Byte, size>& bytes) noexcept {
    std::memcpy(bytes.data(), at_, size);
    at_ += size;
  }

  const std::byte* at_;
};

// A record has `static constexpr std::size_t wire_size`, and lists its fields once, for both directions, as
// `void fields(auto& io) { io(a, b, c); }`. Room past the last field is zero.

template <class Record>
std::array<std::byte, Record::wire_size> encode(Record record) noexcept {
  std::array<std::byte, Record::wire_size> bytes{};
  WireWriter writer(bytes);
  record.fields(writer);
  return bytes;
}

/// `bytes` must hold at least `Record::wire_size`.
template <class Record>
Record decode(std::span<const std::byte> bytes) noexcept {
  Record record;
  WireReader reader(bytes);
  record.fields(reader);
  return record;
}

}  // namespace hetcomm::detail
