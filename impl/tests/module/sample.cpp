// A module for module_test.cpp. Like some vendors' libraries, it takes over signals as it loads.
#include <array>
#include <csignal>

#include "base/internals.hpp"
#include "handshake/transport.hpp"
#include "memory/region.hpp"
#include "os/module.hpp"

namespace hetcomm::detail {
namespace {

[[gnu::constructor]] void take_over_signals() {
  for (const int signal : {SIGINT, SIGUSR1}) std::signal(signal, [](int) {});
}

std::unique_ptr<Acceptor> listen(const Address& address, const Options& options) {
  for (const auto& listed : options.buffers) release_later(Internals::region(listed.buffer)->shared_from_this());
  address.reject("sampled");
}

constexpr std::array transports{Transport{.scheme = "sample", .listen = listen}};

}  // namespace
}  // namespace hetcomm::detail

const hetcomm::detail::Module hetcomm_module(hetcomm::detail::transports, SAMPLE_VERSION);
