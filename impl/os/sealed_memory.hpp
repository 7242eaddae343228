#pragma once

#include "os/shared_memory.hpp"

namespace hetcomm::os {

/// A memory file that only its maker can write to: the kernel refuses every other holder a writable mapping. Only the
/// start that has been opened can be used. The rest takes addresses and no memory, also under `mlockall`.
/// The constructors and `open` throw Error.
class SealedMemory {
 public:
  explicit SealedMemory(std::size_t capacity);
  /// For reading what another has made.
  explicit SealedMemory(const Fd& file);

  /// Makes the first `size` bytes usable, and faults them in. For the maker, those that are new are zeroed.
  void open(std::size_t size);

  [[nodiscard]] std::byte* data() const noexcept { return mapping_.bytes().data(); }
  /// The maker's.
  [[nodiscard]] int file() const noexcept { return file_.get(); }

 private:
  Fd file_;
  Mapping mapping_;
  std::size_t opened_ = 0;
};

}  // namespace hetcomm::os
