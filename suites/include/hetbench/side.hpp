// What hetbench tells a contender. docs/how-to/own-library.md is the guide.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "performance/slice.hpp"

namespace hetbench {

/// One side of a connection that is to be made. It outlives the contender's object.
struct Side {
  bool listens = false;  ///< True on exactly one of the two sides.
  /// The same on both sides, and on no other connection of this host. It has only letters, digits and hyphens.
  std::string name;
  /// Tells apart the connections that are open at once. It is the same on both sides, and under `Job::connections`.
  std::size_t number = 0;
  std::string transport;    ///< The part of the contender's name after the slash.
  std::string address;      ///< This side's IP address, which the other can reach.
  std::string rdma_device;  ///< From --rdma-device, or empty.
  Wait wait = Wait::spin;   ///< From --wait.

  std::size_t send_size = 0;     ///< Every message that this side sends has this many bytes,
  std::size_t receive_size = 0;  ///< and every one that it receives has this many.
  std::size_t depth = 0;         ///< The most messages that are in flight in one direction.

  /// Gives any bytes to the other side, and returns those that it gave. It waits for the other side's call, and does
  /// not use the transport under test.
  std::function<std::string(const std::string&)> exchange;
};

/// One process of a contender, when it starts.
struct Job {
  /// Rank 0 listens, and has a connection to each other rank. There are two ranks in every suite but `incast` and
  /// `fanout`.
  std::size_t rank = 0, ranks = 2;
  std::size_t connections = 2;  ///< At most so many are open at once. Past `ranks`, they are between ranks 0 and 1.
  std::string transport;
  Wait wait = Wait::spin;
  std::vector<std::size_t> sizes;  ///< Of all the messages that it may be asked to send, in rising order.

  /// Returns what each rank gave, by rank, once all have called it.
  std::function<std::vector<std::string>(const std::string&)> exchange;
};

/// The CPUs that no rank has, from `start` on. A library's own threads may be moved there; they begin on their
/// caller's. It is empty if the machine has no others, with --cpus, and with --hosts.
const std::vector<int>& spare_cpus();

}  // namespace hetbench
