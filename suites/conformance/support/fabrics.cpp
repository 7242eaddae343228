#include "support/fabrics.hpp"

#include <cstdlib>
#include <set>

#include "support/catalog.hpp"

namespace hetcomm::conformance {
namespace {

constexpr std::string_view label_prefix = "ofi-";

void add_fabric(std::string_view label, std::string_view via) {
  static std::set<std::string, std::less<>> added;
  if (!label.starts_with(label_prefix) || label == label_prefix || !added.emplace(label).second) return;
  // The settings that the manual advises: by default, rxm sizes each endpoint for a thousand peers.
  ::setenv("FI_UNIVERSE_SIZE", "4", 0);
  ::setenv("FI_OFI_RXM_MSG_RX_SIZE", "128", 0);
  std::string address = "ofi://127.0.0.1:0?provider=" + std::string(label.substr(label_prefix.size()));
  if (const std::size_t at = address.find('@'); at != std::string::npos) address.replace(at, 1, "&domain=");
  add_transport({std::string(label), std::string(via), address, network, "ofi"});
}

std::string_view second_part(std::string_view path) {
  path.remove_prefix(path.find('/') + 1);
  return path.substr(0, path.find('/'));
}

}  // namespace

void add_fabrics(std::string_view via) {
  if (via == "hetcomm/ofi") {
    add_fabric("ofi-tcp", via);
    add_fabric("ofi-shm", via);
  } else if (via.starts_with("hetcomm/")) {
    add_fabric(second_part(via), via);
  }
}

void add_fabric_of_case(std::string_view name) { add_fabric(second_part(name), {}); }

}  // namespace hetcomm::conformance
