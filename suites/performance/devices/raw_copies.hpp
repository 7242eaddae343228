// A device's own copies, made as a program without hetcomm would make them. Each runtime's are in a plug-in, so that
// hetbench starts where the runtime is missing.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include <hetcomm/hetcomm.hpp>

namespace hetbench {

/// A stream or queue, used by one thread. Errors are exceptions.
class RawCopies {
 public:
  static constexpr std::size_t slots = 128;

  virtual ~RawCopies() = default;

  /// Starts a copy, of which one end may be on the host. A slot is free again once it has been waited for.
  virtual void start(std::size_t slot, hetcomm::Block to, hetcomm::Block from) = 0;
  virtual void wait(std::size_t slot) = 0;
  /// The runtime's call for that copy.
  [[nodiscard]] virtual std::string call(hetcomm::Block to, hetcomm::Block from) const = 0;

  /// Host memory that the device copies at full speed.
  [[nodiscard]] virtual std::shared_ptr<std::byte> allocate_pinned(std::size_t size) = 0;
  /// Makes other memory so, until the result is destroyed. Null if the runtime cannot.
  [[nodiscard]] virtual std::shared_ptr<void> pin(std::span<std::byte> /*bytes*/) { return nullptr; }

  void copy(hetcomm::Block to, hetcomm::Block from) {
    start(0, to, from);
    wait(0);
  }
};

}  // namespace hetbench

/// Each plug-in, libhetbench-RUNTIME.so, exports this. The copies are made by the device that holds `memory`.
extern "C" [[gnu::visibility("default")]] hetbench::RawCopies* hetbench_open_raw_copies(const hetcomm::Buffer& memory);
