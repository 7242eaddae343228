// Any text is an address or an `invalid_argument`.
#include <hetcomm/result.hpp>

#include "base/address.hpp"
#include "tests/fuzz/input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hetcomm;
  try {
    const detail::Address address({reinterpret_cast<const char*>(data), size});
    fuzz::check(detail::Address(address.text()).scheme() == address.scheme());
    address.allow_parameters({"a", "interface"});
    const auto [host, port] = address.host_and_port(false);
    fuzz::check(!host.empty() && port != 0 && address.name().size() <= detail::Address::max_name_length);
  } catch (const Error& error) {
    fuzz::check(error.status() == Status::invalid_argument);
  }
  return 0;
}
