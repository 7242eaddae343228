// HMAC-SHA-256 (RFC 2104), on libmd's hash.
#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace hetcomm::detail {

using Digest = std::array<std::byte, 32>;

Digest hmac_sha256(std::span<const std::byte> key, std::span<const std::byte> message);

/// Takes the same time wherever the two differ.
bool same_digest(const Digest& a, const Digest& b) noexcept;

}  // namespace hetcomm::detail
