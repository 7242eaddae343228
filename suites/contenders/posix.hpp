// Owners for the operating system's handles.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <memory>
#include <system_error>
#include <utility>

namespace hetbench {

/// Passes on the result of a system call, or throws its error.
template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(int descriptor, const char* call) : descriptor_(checked(descriptor, call)) {}
  Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Descriptor() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

/// Memory that is released in the way that it was got.
using Allocation = std::shared_ptr<std::byte>;

/// What `--memory heap` gives every contender: page-aligned, zeroed, and otherwise as any program's.
Allocation heap_memory(std::size_t size);

/// The best that a plain program can ask for: faulted in, and on huge pages if it is large.
Allocation private_memory(std::size_t size);

/// The same from a file, shared.
Allocation map_file(const Descriptor& file, std::size_t size);

/// The size of the file that `map_file` needs for `size` bytes.
std::size_t mapped_size(std::size_t size);

}  // namespace hetbench
