#include "handshake/hmac.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace hetcomm::detail {
namespace {

constexpr std::size_t block_size = 64;
using Word = std::uint32_t;
using State = std::array<Word, 8>;

/// The standard's constants: the first 32 bits of the fraction of the square or cube root of each prime in turn.
template <std::size_t count>
consteval std::array<Word, count> root_fractions(int degree) {
  std::array<Word, count> words{};
  int prime = 1;
  for (Word& word : words) {
    for (int divisor = 0; divisor != prime;) {
      ++prime;
      for (divisor = 2; prime % divisor != 0;) ++divisor;
    }
    double root = prime;
    for (int step = 0; step < 64; ++step) {
      root = ((degree - 1) * root + prime / (degree == 2 ? root : root * root)) / degree;
    }
    word = static_cast<Word>(static_cast<std::uint64_t>(root * 0x1p32));
  }
  return words;
}

constexpr State initial_state = root_fractions<8>(2);
constexpr std::array<Word, 64> round_constants = root_fractions<64>(3);

void compress(State& state, std::span<const std::byte> block) {
  using std::rotr;
  std::array<Word, 64> w{};
  for (std::size_t i = 0; i < block_size; ++i) w[i / 4] = w[i / 4] << 8 | std::to_integer<Word>(block[i]);
  for (std::size_t i = 16; i < w.size(); ++i) {
    w[i] = w[i - 16] + (rotr(w[i - 15], 7) ^ rotr(w[i - 15], 18) ^ (w[i - 15] >> 3)) + w[i - 7] +
           (rotr(w[i - 2], 17) ^ rotr(w[i - 2], 19) ^ (w[i - 2] >> 10));
  }
  State next = state;
  for (std::size_t i = 0; i < w.size(); ++i) {
    const auto [a, b, c, d, e, f, g, h] = next;
    const Word t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + round_constants[i] + w[i];
    const Word t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    next = {t1 + t2, a, b, c, d + t1, e, f, g};
  }
  for (std::size_t i = 0; i < state.size(); ++i) state[i] += next[i];
}

Digest sha256(std::vector<std::byte> message) {
  const std::uint64_t bits = message.size() * 8;
  message.push_back(std::byte{0x80});
  while (message.size() % block_size != block_size - sizeof(bits)) message.push_back({});
  for (int shift = 56; shift >= 0; shift -= 8) message.push_back(static_cast<std::byte>(bits >> shift));

  State state = initial_state;
  for (std::size_t at = 0; at < message.size(); at += block_size) compress(state, std::span(message).subspan(at));
  Digest digest{};
  for (std::size_t i = 0; i < digest.size(); ++i) digest[i] = static_cast<std::byte>(state[i / 4] >> (24 - i % 4 * 8));
  return digest;
}

Digest keyed_hash(std::span<const std::byte> key, std::byte pad, std::span<const std::byte> message) {
  std::vector<std::byte> input(block_size + message.size(), pad);
  for (std::size_t i = 0; i < key.size(); ++i) input[i] ^= key[i];
  std::ranges::copy(message, input.begin() + block_size);
  return sha256(std::move(input));
}

}  // namespace

Digest hmac_sha256(std::span<const std::byte> key, std::span<const std::byte> message) {
  Digest shortened{};
  if (key.size() > block_size) {
    shortened = sha256({key.begin(), key.end()});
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
