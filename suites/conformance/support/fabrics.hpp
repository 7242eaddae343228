// libfabric's providers as transports. Any may be named, and each process that loads the library spends a third of a
// second on that, so they join the suite only on request.
#pragma once

#include <string_view>

namespace hetcomm::conformance {

/// Adds what "hetcomm/ofi-PROVIDER" or "hetcomm/ofi-PROVIDER@DOMAIN" names. "hetcomm/ofi" stands for tcp and shm.
/// Passes over any other name.
void add_fabrics(std::string_view via);

/// The same for the transport in the name of a case.
void add_fabric_of_case(std::string_view name);

}  // namespace hetcomm::conformance
