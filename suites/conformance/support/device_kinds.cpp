#include "support/device_kinds.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "common/memory_name.hpp"
#include "support/catalog.hpp"
#include "support/process.hpp"

namespace hetcomm::conformance {
namespace {

/// On a plain file, in place of a device's.
Buffer allocate_window(std::size_t size) {
  constexpr std::size_t offset = 4096 + 64;
  size = (size + 3) / 4 * 4;
  const Descriptor file(system_call(::memfd_create("window", MFD_CLOEXEC)));
  system_call(::ftruncate(file.get(), static_cast<off_t>(offset + size)));
  return map_window("/proc/self/fd/" + std::to_string(file.get()), offset, size);
}

Allocation allocate_named(std::string_view end, std::size_t size) {
  return {nullptr, end == "window" ? allocate_window(size) : Buffer::allocate(size, suites::memory_of(end))};
}

void store(Block to, std::span<const std::byte> from) { must(copy(to.first(from.size()), from)); }
void load(Block from, std::span<std::byte> to) { must(copy(to, from.first(to.size()))); }

}  // namespace

void add_named_memory(std::string_view name) {
  if (name.empty() || name == "any" || find_memory_kind(name) != nullptr) return;
  const auto allocate = [name = std::string(name)](std::size_t size) {
    return allocate_named(suites::end_of(name, plays_peer()), size);
  };
  add_memory_kind(
      {.name = std::string(name), .allocate_zeroed = allocate, .store = store, .load = load, .named = true});
}

void add_memory_of_case(std::string_view case_name) {
  for (int part = 0; part < 2; ++part) case_name.remove_prefix(case_name.find('/') + 1);
  add_named_memory(case_name.substr(0, case_name.find('/')));
}

void require_memory_kind() {
  if (!current().memory->named) return;
  try {
    for (const bool peers : {false, true}) (void)allocate_named(suites::end_of(current().memory->name, peers), 8);
  } catch (const Error& error) {
    throw NotAvailable(error.what());
  }
}

}  // namespace hetcomm::conformance
