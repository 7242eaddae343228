// The Side that a user's connection or window is made from.
#pragma once

#include <exception>
#include <hetbench/side.hpp>
#include <random>

#include "performance/stack.hpp"

namespace hetbench::detail {

/// Collective.
inline Side open_side(const Site& site, const Layouts& layouts) {
  std::random_device random;
  const std::string name = "hetbench-" + std::to_string(random()) + "-" + std::to_string(random());
  return {.listens = site.rank == 0,
          .name = site.peers.exchange(name).front(),
          .number = site.connection,
          .transport = site.transport,
          .address = site.address,
          .rdma_device = site.device,
          .wait = site.wait,
          .send_size = layouts.out.size,
          .receive_size = layouts.in.size,
          .depth = std::max(layouts.out.slots, layouts.in.slots),
          .exchange = [&site](const std::string& value) { return site.swap(value); }};
}

/// Collective, for a destructor. Many libraries drop what is still on its way when one side closes. After a failure
/// the other side may never come.
inline void meet_before_closing(const Site& site) {
  if (std::uncaught_exceptions() == 0) site.peers.barrier();
}

/// What a user's connections and windows need of their stack.
struct StackBase {
  const Site& site;
};

}  // namespace hetbench::detail
