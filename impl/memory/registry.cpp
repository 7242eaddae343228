#include <array>
#include <string>

#include "core/region.hpp"
#include "memory/host/host_memory.hpp"

namespace hetcomm::detail {

const MemoryKind& find_memory_kind(std::string_view name) {
  static constexpr std::array kinds{&host_memory};
  std::string choices;
  for (const MemoryKind* kind : kinds) {
    if (kind->name == name) return *kind;
    choices += (choices.empty() ? "" : ", ") + std::string(kind->name);
  }
  throw Error(Status::unsupported, "no memory kind '" + std::string(name) + "'; choose from " + choices);
}

}  // namespace hetcomm::detail
