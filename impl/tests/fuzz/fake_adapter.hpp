// An RDMA adapter with nothing behind it, in place of libibverbs. Sends complete at once and go nowhere. It aborts on
// what a real one would refuse, and on a request for memory that is not registered.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <span>

namespace hetcomm::fuzz {

/// What the adapter will be like when it is next opened.
struct AdapterKind {
  bool is_ethernet = true;
  bool has_atomics = true;
};
void set_adapter(AdapterKind kind);

/// Puts `packet` into the oldest receive of the queue pair that was last connected, if it has one that is long enough.
void arrive(std::span<const std::byte> packet, ibv_wc completion);

}  // namespace hetcomm::fuzz
