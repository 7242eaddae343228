// One line for each kind of host memory instantiates the whole suite on it. Devices: see support/device_kinds.hpp.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>

#include "support/catalog.hpp"

namespace hetcomm::conformance {
namespace {

Allocation allocate_host(std::size_t size) { return {nullptr, Buffer::allocate(size)}; }

Allocation allocate_heap(std::size_t size) {
  const std::shared_ptr<void> owner(std::calloc(size, 1), &std::free);
  if (!owner) throw std::bad_alloc();
  return {owner, Buffer::wrap({static_cast<std::byte*>(owner.get()), size})};
}

void store_by_pointer(Block to, std::span<const std::byte> from) {
  std::copy_n(from.data(), from.size(), to.bytes().data());
}
void load_by_pointer(Block from, std::span<std::byte> to) { std::copy_n(from.bytes().data(), to.size(), to.data()); }

[[maybe_unused]] const std::array added_kinds{
    add_memory_kind({"host", &allocate_host, &store_by_pointer, &load_by_pointer, /*shareable=*/true}),
    add_memory_kind({"heap", &allocate_heap, &store_by_pointer, &load_by_pointer, /*shareable=*/false}),
};

}  // namespace
}  // namespace hetcomm::conformance
