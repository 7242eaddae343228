#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "os/fd.hpp"

namespace hetcomm::os {

/// Owns a range of addresses that is mapped to shared pages. The constructors throw Error.
class Mapping {
 public:
  Mapping(int file, std::size_t size, int protection);
  /// The same pages as `shared`, which is the whole of another Mapping, at other addresses.
  explicit Mapping(std::span<std::byte> shared);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return bytes_; }

  /// Puts private, zeroed pages in place of the shared ones, even while another thread uses them. False if refused.
  bool unshare() const noexcept;

  /// The same, but from the first moment the pages hold `contents` at `offset`.
  [[nodiscard]] bool unshare(std::size_t offset, std::span<const std::byte> contents) const noexcept;

  /// Has the kernel refuse stores through these addresses. Throws Error.
  void make_read_only() const;

 private:
  Mapping() noexcept = default;
  void reserve(std::size_t size);

  std::span<std::byte> reserved_;
  std::span<std::byte> bytes_;
};

/// A mapped memory file. It has no name, so nothing outlives the processes that hold it, and its size is sealed,
/// so no holder can make another fault. A process maps each one once, however many connections bring it.
class SharedMemory {
 public:
  /// Zeroed and faulted in. Throws Error.
  static std::shared_ptr<SharedMemory> create(std::size_t size);

  /// Zeroed, with pages that cost nothing until they are touched. The caller gets the file, to pass on and close.
  static std::pair<std::shared_ptr<SharedMemory>, Fd> create_sparse(std::size_t size);

  /// Faults in the pages that hold `bytes`, so that their first use need not. False if there is no memory for them.
  static bool fault_in(std::span<std::byte> bytes) noexcept;

  /// Maps the file that a peer sent as `id`. Throws Error if it is not a sealed memory file.
  static std::shared_ptr<SharedMemory> import(std::uint64_t id, const Fd& file);

  SharedMemory(std::uint64_t id, int file, std::size_t size);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  /// May be longer than was asked for.
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return mapping_.bytes(); }
  [[nodiscard]] const Mapping& mapping() const noexcept { return mapping_; }
  /// Whether its maker has paid for every page, so that faulting them in allocates none.
  [[nodiscard]] bool has_pages() const noexcept { return has_pages_; }
  /// Open only in the process where `create` made it.
  [[nodiscard]] int file() const noexcept { return file_.get(); }

  /// Keeps `make(bytes())` until just before the memory is unmapped, unless something is kept under that key already.
  template <class Make>
  void attach_once(const void* key, Make make) const {
    const std::scoped_lock lock(attaching_);
    for (const auto& attachment : attachments_) {
      if (attachment.first == key) return;
    }
    attachments_.emplace_back(key, make(bytes()));
  }
  [[nodiscard]] bool has_attachments() const {
    const std::scoped_lock lock(attaching_);
    return !attachments_.empty();
  }

 private:
  std::uint64_t id_;
  std::uint64_t inode_ = 0;
  bool has_pages_ = false;
  Fd file_;
  Mapping mapping_;
  mutable std::mutex attaching_;
  mutable std::vector<std::pair<const void*, std::shared_ptr<const void>>> attachments_;
};

}  // namespace hetcomm::os
