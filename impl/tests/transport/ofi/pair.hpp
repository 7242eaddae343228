// Two endpoints of one provider in this process, for the tests.
#pragma once

#include <future>

#include <gmock/gmock.h>
#include <hetcomm/hetcomm.hpp>

namespace hetcomm::test {

using namespace std::chrono_literals;  // NOLINT(google-global-names-in-headers)

inline constexpr auto patience = 30s;

inline std::string address_for(const std::string& provider) { return "ofi://127.0.0.1:0?provider=" + provider; }

struct Pair {
  explicit Pair(const std::string& address, const Options& options = {}) {
    Listener listener(address, options);
    auto connecting = std::async(std::launch::async, [&] { return connect(listener.address(), options, patience); });
    near = listener.accept(patience);
    far = connecting.get();
  }
  Endpoint near, far;
};

class OnProvider : public testing::TestWithParam<const char*> {
 protected:
  Pair pair{address_for(GetParam())};
};

}  // namespace hetcomm::test
