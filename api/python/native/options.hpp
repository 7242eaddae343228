// Keyword arguments as the library's options. An unknown keyword or a wrong value raises, and is named.
#pragma once

#include <string>
#include <vector>

#include <hetcomm/topic.hpp>

#include "gil.hpp"

namespace hetcomm::python {

struct EndpointOptions {
  std::vector<Owner> listed;  ///< The memory of `options.buffers`, which each endpoint must keep.
  Options options;
};

/// The text that a Memory refers to.
struct MemoryNames {
  std::string kind = "host";
  unsigned device = 0;
  std::string match;

  [[nodiscard]] Memory memory() const noexcept { return {kind, device, match}; }
};

EndpointOptions endpoint_options(const py::kwargs& keywords);
/// These two leave the options' `memory` to be set from `names`.
PublisherOptions publisher_options(const py::kwargs& keywords, MemoryNames& names);
SubscriberOptions subscriber_options(const py::kwargs& keywords, MemoryNames& names);

Access access_of(py::handle name);

}  // namespace hetcomm::python
