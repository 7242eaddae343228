// An optional layer on the public API: N ranks joined in a mesh, a barrier, and a collective allocation.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <hetcomm/hetcomm.hpp>

namespace hetcomm {

/// One rank's share of a collective allocation.
struct GroupBuffer {
  Buffer local;
  std::vector<Remote> remotes;  ///< Every rank's buffer, this one's included, indexed by rank.
};

/// Each rank makes the same collective calls in the same order, from one thread at a time.
class HETCOMM_API Group {
 public:
  /// Collective. Rank i listens on `addresses[i]`; with `auto://`, each pair gets the fastest transport that it has.
  /// Throws Error.
  /// A rank waits, within the timeout, until its own host's name resolves. If that leads to a loopback address and some
  /// rank is on another host, it uses the address from which this host reaches that rank.
  Group(std::size_t rank, std::span<const std::string> addresses, const Options& options, Timeout timeout);
  Group(Group&& other) noexcept;
  Group& operator=(Group&& other) noexcept;
  ~Group();

  [[nodiscard]] std::size_t rank() const noexcept;
  [[nodiscard]] std::size_t size() const noexcept;

  /// The endpoint to another rank, which is the application's alone: collectives use others. Throws Error.
  [[nodiscard]] Endpoint& peer(std::size_t rank);

  /// Collective. Returns `ok` once every rank has entered, and their earlier one-sided operations have taken effect.
  /// If one was lost, it fails on every rank. After `timed_out`, calling it again goes on with the same barrier.
  [[nodiscard]] Status barrier(Timeout timeout) noexcept;

  /// Collective. Allocates `size` bytes here, which may differ between ranks, for all to read and write until the
  /// group ends. Throws Error.
  /// A group makes at most 1024 allocations. Like all collectives, each goes through rank 0.
  [[nodiscard]] GroupBuffer allocate(std::size_t size, Timeout timeout);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hetcomm
