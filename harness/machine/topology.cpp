#include "machine/topology.hpp"

#include <hwloc.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include <fmt/format.h>

#include "contenders/posix.hpp"

namespace hetbench {
namespace {

using Tree = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using CpuSet = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Tree load() {
  hwloc_topology_t raw = nullptr;
  checked(hwloc_topology_init(&raw), "hwloc");
  Tree tree(raw, hwloc_topology_destroy);
  hwloc_topology_set_io_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  // It finds GPUs by connecting to every X display, and can hang on a port that something else holds.
  hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "gl");
  checked(hwloc_topology_load(raw), "hwloc");
  const CpuSet usable(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (hwloc_get_cpubind(raw, usable.get(), HWLOC_CPUBIND_PROCESS) == 0) {
    checked(hwloc_topology_restrict(raw, usable.get(), HWLOC_RESTRICT_FLAG_ADAPT_IO), "hwloc");
  }
  return tree;
}

/// A rank, which rises with the distance, and a name.
std::pair<unsigned, std::string> distance_between(hwloc_topology_t tree, hwloc_obj_t one, hwloc_obj_t other) {
  constexpr unsigned past_caches = 10;
  if (hwloc_bitmap_intersects(one->nodeset, other->nodeset) == 0) return {past_caches + 1, "other NUMA node"};
  for (hwloc_obj_t shared = hwloc_get_common_ancestor_obj(tree, one, other); shared != nullptr;
       shared = shared->parent) {
    if (shared->type == HWLOC_OBJ_CORE) return {0, "same core"};
    if (hwloc_obj_type_is_dcache(shared->type) != 0) {
      return {shared->attr->cache.depth, fmt::format("shared L{} cache", shared->attr->cache.depth)};
    }
  }
  if (hwloc_get_nbobjs_by_type(tree, HWLOC_OBJ_L1CACHE) + hwloc_get_nbobjs_by_type(tree, HWLOC_OBJ_L2CACHE) +
          hwloc_get_nbobjs_by_type(tree, HWLOC_OBJ_L3CACHE) !=
      0) {
    return {past_caches, "same NUMA node, no shared cache"};
  }
  // Many a device tree leaves out the caches. Its clusters are groups to hwloc, or packages before Linux 6.0.
  const hwloc_obj* const shared = hwloc_get_common_ancestor_obj(tree, one, other);
  if (hwloc_bitmap_isequal(shared->cpuset, hwloc_get_root_obj(tree)->cpuset) == 0) {
    return {past_caches - 1, "same cluster, caches unknown"};
  }
  return {past_caches, "same NUMA node, caches unknown"};
}

/// Gives `visit` the rank of each pair's distance, and the pair.
template <class Visit>
void for_each_pair(hwloc_topology_t tree, Visit visit) {
  for (hwloc_obj_t one = hwloc_get_obj_by_type(tree, HWLOC_OBJ_PU, 0); one != nullptr; one = one->next_cousin) {
    for (hwloc_obj_t other = one->next_cousin; other != nullptr; other = other->next_cousin) {
      const auto [rank, name] = distance_between(tree, one, other);
      const auto [low, high] = std::minmax(one->os_index, other->os_index);
      visit(rank, CpuPair{name, static_cast<int>(low), static_cast<int>(high)});
    }
  }
}

std::vector<CpuPair> pairs_in(hwloc_topology_t tree) {
  std::map<unsigned, CpuPair> by_rank;
  // Not only from the first CPU: on a chip with two kinds of core, some distances exist only among the second kind.
  for_each_pair(tree, [&](unsigned rank, const CpuPair& pair) { by_rank.try_emplace(rank, pair); });
  std::vector<CpuPair> pairs;
  pairs.reserve(by_rank.size());
  for (const auto& [rank, pair] : by_rank) pairs.push_back(pair);
  return pairs;
}

std::vector<Attachment> attachments_in(hwloc_topology_t tree) {
  const std::map<hwloc_obj_osdev_type_t, std::string> kinds{{HWLOC_OBJ_OSDEV_OPENFABRICS, "rdma"},
                                                            {HWLOC_OBJ_OSDEV_NETWORK, "network"},
                                                            {HWLOC_OBJ_OSDEV_GPU, "gpu"},
                                                            {HWLOC_OBJ_OSDEV_COPROC, "gpu"}};
  std::vector<Attachment> attachments;
  const auto add = [&](hwloc_obj_t device, const std::string& kind, const std::string& name) {
    std::array<char, 256> cpus{};
    hwloc_bitmap_list_snprintf(cpus.data(), cpus.size(), hwloc_get_non_io_ancestor_obj(tree, device)->cpuset);
    attachments.push_back({kind, name, cpus.data()});
  };
  for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_osdev(tree, device)) != nullptr;) {
    const auto kind = kinds.find(device->attr->osdev.type);
    if (kind != kinds.end() && device->name != nullptr) add(device, kind->second, device->name);
  }
  // Unless hwloc has a plugin for its vendor's runtime, a GPU is only a PCI device of the display class.
  constexpr unsigned display_class = 0x03;
  for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_pcidev(tree, device)) != nullptr;) {
    const auto& pci = device->attr->pcidev;
    if (pci.class_id >> 8 != display_class || device->io_arity != 0) continue;
    const char* const model = hwloc_obj_get_info_by_name(device, "PCIDevice");
    add(device, "gpu",
        fmt::format("{} at {:04x}:{:02x}:{:02x}.{:x}", model != nullptr ? model : "PCI device", pci.domain, pci.bus,
                    pci.dev, pci.func));
  }
  return attachments;
}

}  // namespace

Topology discover_topology() {
  const Tree tree = load();
  return {pairs_in(tree.get()), attachments_in(tree.get())};
}

std::vector<CpuPair> all_cpu_pairs() {
  std::vector<CpuPair> pairs;
  for_each_pair(load().get(), [&](unsigned /*rank*/, const CpuPair& pair) { pairs.push_back(pair); });
  return pairs;
}

}  // namespace hetbench
