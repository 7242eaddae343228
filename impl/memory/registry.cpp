#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/choices.hpp"
#include "memory/host/host_memory.hpp"
#include "memory/region.hpp"
#include "os/module.hpp"

namespace hetcomm::detail {
namespace {

// Each line is {kind, module, what it needs to run, what it needs to be built}.
constexpr std::array<ModuleScheme, 10> module_kinds{{
    {"cuda", "cuda", "NVIDIA's driver", "the CUDA toolkit"},
    {"cuda-pinned", "cuda", "NVIDIA's driver", "the CUDA toolkit"},
    {"cuda-managed", "cuda", "NVIDIA's driver", "the CUDA toolkit"},
    {"hip", "hip", "libamdhip64-5", "libamdhip64-dev"},
    {"hip-pinned", "hip", "libamdhip64-5", "libamdhip64-dev"},
    {"hip-managed", "hip", "libamdhip64-5", "libamdhip64-dev"},
    {"opencl", "opencl", "ocl-icd-libopencl1", "ocl-icd-opencl-dev"},
    {"opencl-svm", "opencl", "ocl-icd-libopencl1", "ocl-icd-opencl-dev"},
    {"sycl", "sycl", "the oneAPI runtime, and put it in LD_LIBRARY_PATH", "oneAPI DPC++"},
    {"ze", "ze", "libze1", "libze-dev"},
}};

const MemoryKind& load_memory_kind(const ModuleScheme& wanted) {
  return load_item(wanted, std::string(wanted.scheme) + " memory", &Module::memory_kinds, &MemoryKind::name);
}

const MemoryKind& load(std::string_view name) {
  std::vector<std::string_view> choices{host_memory.name};
  for (const ModuleScheme& entry : module_kinds) {
    if (entry.scheme == name) return load_memory_kind(entry);
    choices.push_back(entry.scheme);
  }
  // A kind that is not listed may come in a module of its own name.
  const bool is_plain_name = std::ranges::all_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
  if (is_plain_name && has_module(name)) return load_memory_kind({name, name, "its runtime", "its runtime"});
  throw Error(Status::unsupported, "no memory kind '" + std::string(name) + "'; choose from " + list_choices(choices));
}

}  // namespace

const MemoryKind& find_memory_kind(std::string_view name) {
  if (name == host_memory.name) return host_memory;
  static std::mutex mutex;
  static auto* const loaded = new std::map<std::string_view, const MemoryKind*>;  // Never freed, like the modules.
  const std::scoped_lock lock(mutex);
  if (const auto known = loaded->find(name); known != loaded->end()) return *known->second;
  const MemoryKind& kind = load(name);
  loaded->emplace(kind.name, &kind);
  return kind;
}

}  // namespace hetcomm::detail
