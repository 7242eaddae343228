#include "handshake/hmac.hpp"

#include <sha2.h>

#include <cstdint>
#include <initializer_list>

namespace hetcomm::detail {
namespace {

constexpr std::size_t block_size = SHA256_BLOCK_LENGTH;

Digest sha256(std::initializer_list<std::span<const std::byte>> parts) {
  SHA2_CTX context;
  SHA256Init(&context);
  for (const auto part : parts) SHA256Update(&context, reinterpret_cast<const std::uint8_t*>(part.data()), part.size());
  Digest digest{};
  SHA256Final(reinterpret_cast<std::uint8_t*>(digest.data()), &context);
  return digest;
}

Digest keyed_hash(std::span<const std::byte> key, std::byte pad, std::span<const std::byte> message) {
  std::array<std::byte, block_size> padded{};
  padded.fill(pad);
  for (std::size_t i = 0; i < key.size(); ++i) padded[i] ^= key[i];
  return sha256({padded, message});
}

}  // namespace

Digest hmac_sha256(std::span<const std::byte> key, std::span<const std::byte> message) {
  Digest shortened{};
  if (key.size() > block_size) {
    shortened = sha256({key});
    key = shortened;
  }
  return keyed_hash(key, std::byte{0x5c}, keyed_hash(key, std::byte{0x36}, message));
}

bool same_digest(const Digest& a, const Digest& b) noexcept {
  std::byte difference{};
  for (std::size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
  return difference == std::byte{};
}

}  // namespace hetcomm::detail
