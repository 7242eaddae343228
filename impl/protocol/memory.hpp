// Memory that an adapter may use.
#pragma once

#include <map>

#include "protocol/rdma.hpp"

namespace hetcomm::detail {

/// Zeroed pages of a transport's own.
class Pages {
 public:
  /// Throws Error.
  explicit Pages(std::size_t size);
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return {pages_.get(), pages_.get_deleter().size}; }
  /// Frees the pages but never their addresses, for when another process may yet write there.
  void condemn() noexcept;

 private:
  struct Unmap {
    std::size_t size;
    pid_t owner = ::getpid();  // A forked child lacks the pages, and may have put others there.
    void operator()(std::byte* pages) const noexcept;
  };
  std::unique_ptr<std::byte, Unmap> pages_;
};

/// Empty if the region is on a device that the adapter cannot reach. Throws Error.
Registration register_region(Rdma& rdma, Region& region, Access access);

/// The application's buffers that one endpoint has used. Each is registered once, and let go after it has ended.
class Registry {
 public:
  /// Where a block is.
  struct Place {
    void* handle = nullptr;
    std::byte* local = nullptr;
    RemoteMemory remote{};
  };

  explicit Registry(Rdma& rdma) noexcept : rdma_(rdma), traits_(rdma.rdma_traits()) {}

  [[nodiscard]] Rdma& rdma() const noexcept { return rdma_; }
  [[nodiscard]] const Rdma::Traits& traits() const noexcept { return traits_; }

  /// Throws Error.
  void add(Region& region);

  /// Whether the adapter can reach all the blocks, registering the Buffers that are new. If not, they are copied.
  bool covers(std::span<const Block> blocks) noexcept;
  /// Whether a message could go straight to or from the blocks of `op`, or those on a device that its stage stands for.
  [[nodiscard]] bool may_go_direct(const Operation& op) const noexcept {
    return op.size >= traits_.least_direct && (traits_.is_offloaded || !op.blocking);
  }
  bool reaches(Operation& op) noexcept {
    return may_go_direct(op) && (op.registered = op.registered || covers(op.blocks));
  }
  bool reaches_device(const Operation& op) noexcept;

  /// The handle is null unless the block is in registered memory.
  [[nodiscard]] Place find(const Block& block) const noexcept;
  /// A transfer for as many of the `size` bytes at `offset` in covered blocks as one can have.
  [[nodiscard]] Rdma::Transfer transfer(Operation::Kind kind, std::span<const Block> blocks, std::uint64_t offset,
                                        std::uint64_t size, RemoteMemory remote) const noexcept;

 private:
  struct Entry {
    Region* region;
    std::weak_ptr<Region> alive;
    Registration registration{};  // Empty if that was refused.
  };
  /// Null if it is new.
  [[nodiscard]] const Entry* entry_for(const Region& region) const noexcept;

  Rdma& rdma_;
  const Rdma::Traits& traits_;
  std::multimap<const std::byte*, Entry> entries_;
};

}  // namespace hetcomm::detail
