#pragma once

#include <cstring>
#include <future>
#include <ostream>

#include <gmock/gmock.h>
#include <hetcomm/hetcomm.hpp>

namespace hetcomm {

inline void PrintTo(Status status, std::ostream* out) { *out << to_string(status); }

namespace test {

using namespace std::chrono_literals;  // NOLINT(google-global-names-in-headers)

inline constexpr auto patience = 30s;

struct Pair {
  Endpoint accepted;
  Endpoint connected;
};

inline Pair join(Listener& listener, const std::string& address, const Options& options = {}) {
  auto connected = std::async(std::launch::async, [&] { return connect(address, options, patience); });
  Endpoint accepted = listener.accept(patience);
  return {std::move(accepted), connected.get()};
}

/// Each side has its own parameters.
inline Pair join(const std::string& accepting, const std::string& connecting, const Options& options = {}) {
  Listener listener("verbs://127.0.0.1:0?" + accepting, options);
  const std::string address = listener.address();
  return join(listener, address.substr(0, address.find('?')) + "?" + connecting, options);
}

inline auto fails(Status status, const std::string& cause, const std::string& cure) {
  using testing::AllOf, testing::HasSubstr, testing::Property;
  return testing::Throws<Error>(
      AllOf(Property(&Error::status, status), Property(&Error::what, AllOf(HasSubstr(cause), HasSubstr(cure)))));
}

/// The period is prime, so that no piece of a message looks like its neighbour. Byte loops are slow in the guest.
inline void fill(std::span<std::byte> bytes, std::size_t seed) {
  std::size_t done = 0;
  for (; done < std::min<std::size_t>(bytes.size(), 251); ++done) bytes[done] = std::byte(seed + done);
  for (; done < bytes.size(); done *= 2) std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
}

inline bool holds(std::span<const std::byte> bytes, std::size_t seed) {
  const auto expected = std::make_unique_for_overwrite<std::byte[]>(bytes.size());
  fill({expected.get(), bytes.size()}, seed);
  return std::memcmp(bytes.data(), expected.get(), bytes.size()) == 0;
}

}  // namespace test
}  // namespace hetcomm
