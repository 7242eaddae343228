// Memory as Python sees it. Every address is held together with what keeps it alive.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <vector>

#include <hetcomm/hetcomm.hpp>

#include "gil.hpp"

namespace hetcomm::python {

struct OwnedBlock {
  Block block;
  Owner owner;
  bool is_read_only = false;
  DLDevice device{kDLCPU, 0};  ///< kDLExtDev for a kind that DLPack cannot name.
};

/// hetcomm.Block, and the base of Buffer, Loan and Sample.
class PyBlock {
 public:
  explicit PyBlock(OwnedBlock memory) noexcept : memory_(std::move(memory)) {}

  /// Throws Error after `release`.
  [[nodiscard]] const OwnedBlock& memory() const;
  void release() noexcept { memory_ = {}; }

  /// For the buffer protocol. Some of its users, `numpy.ndarray(buffer=...)` among them, keep only this object, so from
  /// here on the memory lasts as long as that.
  const OwnedBlock& pin() {
    pinned_ = memory().owner;
    return memory_;
  }

 private:
  OwnedBlock memory_;
  Owner pinned_;
};

/// hetcomm.Buffer.
class PyBuffer : public PyBlock {
 public:
  /// `foreign` keeps the memory of a Buffer that only wraps it.
  PyBuffer(const Buffer& whole, DLDevice device, Owner foreign = {});

  Buffer buffer;
};

/// Where DLPack would say that such memory is.
DLDevice device_of(const Memory& memory);

enum class Use : std::uint8_t { read, write };

/// The memory of a Block, or of an object that has the buffer protocol or DLPack. It raises if that is unfit.
OwnedBlock borrow(py::handle object, Use use);

/// The memory of one message, as an argument: one such object, or a list or tuple of them. Its end needs the GIL.
class Message {
 public:
  Message(py::handle object, Use use);
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;
  ~Message() { PyBuffer_Release(&view_); }

  [[nodiscard]] Blocks blocks() const noexcept { return list_.empty() ? Blocks(only_) : Blocks(list_); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  // The usual message is one array, and allocates nothing.
  Py_buffer view_;
  Block only_;
  std::vector<Block> list_;
  std::vector<Owner> owners_;
  std::size_t size_ = 0;
};

/// A Message that outlasts the call, and whose end any thread may bring about.
std::shared_ptr<const Message> lasting_message(py::handle object, Use use);

/// Copies between the start of a message and `bytes`, as far as both reach. Returns how far that is.
std::size_t copy_message(py::handle object, Use use, std::span<std::byte> bytes);

/// New bytes, to be filled before Python sees them.
py::bytes unfilled_bytes(std::uint64_t size);

py::capsule to_dlpack(const OwnedBlock& memory);
PyBuffer from_dlpack(py::handle tensor);

}  // namespace hetcomm::python
