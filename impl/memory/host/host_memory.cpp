#include "memory/host/host_memory.hpp"

namespace hetcomm::detail {
namespace {

std::vector<std::string> list_devices() { return {"host"}; }

std::shared_ptr<Region> allocate(std::size_t size, unsigned /*device*/) {
  const auto memory = os::SharedMemory::create(size);
  return std::make_shared<Region>(memory->bytes().data(), size, memory);
}

}  // namespace

const MemoryKind host_memory{"host", list_devices, allocate};

}  // namespace hetcomm::detail
