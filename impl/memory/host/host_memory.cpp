#include "memory/host/host_memory.hpp"

namespace hetcomm::detail {
namespace {

std::shared_ptr<Region> allocate(std::size_t size, unsigned device) {
  if (device != 0) throw Error(Status::invalid_argument, "host memory has only device 0");
  const auto memory = os::SharedMemory::create(size);
  return std::make_shared<Region>(memory->bytes().data(), size, memory);
}

}  // namespace

const MemoryKind host_memory{"host", allocate};

}  // namespace hetcomm::detail
