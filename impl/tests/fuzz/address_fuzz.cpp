// Any text is an address with its parameters, or an `invalid_argument`.
#include <hetcomm/hetcomm.hpp>

#include "base/address.hpp"
#include "tests/fuzz/input.hpp"

#ifdef HAS_VERBS
#include "transport/verbs/settings.hpp"
#endif

namespace hetcomm::detail {
namespace {

#ifdef HAS_VERBS
void read_for_verbs(const Address& address) {
  const verbs::Settings settings(address);
  fuzz::check(settings.service_level <= 15 && settings.message != 0 && settings.port != 0);
}
#else
void read_for_verbs(const Address& /*address*/) {}
#endif

void read_place(const Address& address) {
  fuzz::check(Address(address.text()).scheme() == address.scheme());
  address.allow_parameters({"a", "interface"});
  const auto [host, port] = address.host_and_port(false);
  fuzz::check(!host.empty() && port != 0 && address.name().size() <= Address::max_name_length);
}

/// The parameters are read before the place is found to be no group, so nothing is joined.
void read_for_multicast(const Address& address) {
  const std::string& text = address.text();
  const Listener listener("mcast://127.0.0.1:0" + text.substr(std::min(text.find('?'), text.size())));
  fuzz::check(false);
}

}  // namespace
}  // namespace hetcomm::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hetcomm::detail;
  for (const auto read : {read_place, read_for_verbs, read_for_multicast}) {
    try {
      read(Address({reinterpret_cast<const char*>(data), size}));
    } catch (const hetcomm::Error& error) {
      hetcomm::fuzz::check(error.status() == hetcomm::Status::invalid_argument);
    }
  }
  return 0;
}
