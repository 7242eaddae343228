#include "machine/processors.hpp"

#include <sys/utsname.h>

#include <cstdlib>

#include <fmt/format.h>

#include "machine/arm_cores.hpp"
#include "machine/settings.hpp"

namespace hetbench {
namespace {

std::string own_architecture() {
  utsname system{};
  uname(&system);
  return system.machine;
}

/// Each is ended by a zero.
std::string first_property(const std::filesystem::path& file) {
  const std::string text = first_line(file);
  return text.substr(0, text.find('\0'));
}

/// Arm has no flag for a hypervisor, so this goes by what the firmware calls the machine.
bool firmware_is_virtual(const std::filesystem::path& root) {
  const std::string compatible = first_property(root / "sys/firmware/devicetree/base/compatible");
  const std::string maker = first_line(root / "sys/class/dmi/id/sys_vendor");
  const std::string product = first_line(root / "sys/class/dmi/id/product_name");
  return compatible == "linux,dummy-virt" || compatible.starts_with("xen,") || maker == "QEMU" ||
         maker.starts_with("VMware") || product.ends_with("Virtual Machine") ||
         (maker == "Amazon EC2" && product.find("metal") == std::string::npos);
}

}  // namespace

Processors::Processors(const std::filesystem::path& root) : Processors(root, own_architecture()) {}

Processors::Processors(const std::filesystem::path& root, std::string architecture)
    : root_(root),
      architecture_(std::move(architecture)),
      board_(first_property(root / "sys/firmware/devicetree/base/model")),
      is_virtual_(architecture_ == "aarch64" && firmware_is_virtual(root)) {
  read_cpuinfo();
}

void Processors::read_cpuinfo() {
  std::ifstream info(root_ / "proc/cpuinfo");
  int cpu = 0;
  unsigned implementer = 0;
  for (std::string line; std::getline(info, line);) {
    const std::string value = line.substr(std::min(line.size(), line.find(':') + 2));
    const auto number = static_cast<unsigned>(std::strtoul(value.c_str(), nullptr, 0));
    if (line.starts_with("processor")) {
      cpu = static_cast<int>(number);
    } else if (line.starts_with("model name")) {
      models_[cpu] = value;  // Where an Arm kernel has one, it is "ARMv8 Processor", and the part follows.
      is_emulated_ = is_emulated_ || value.starts_with("QEMU TCG");
    } else if (line.starts_with("CPU implementer")) {
      implementer = number;
      is_emulated_ = is_emulated_ || implementer == software_implementer;
    } else if (line.starts_with("CPU part")) {
      models_[cpu] = arm_core_name(implementer, number);
    } else if (line.starts_with("flags")) {
      is_virtual_ = is_virtual_ || (" " + value + " ").find(" hypervisor ") != std::string::npos;
      is_emulated_ = is_emulated_ || architecture_ == "aarch64";  // An x86 kernel, under an emulator of one program.
    }
  }
}

std::string Processors::model() const {
  std::vector<std::string> models;
  for (const auto& [cpu, model] : models_) {
    if (std::ranges::count(models, model) == 0) models.push_back(model);
  }
  return models.empty() ? architecture_ : fmt::format("{}", fmt::join(models, " + "));
}

std::string Processors::kinds() const {
  std::vector<std::string> ranges;
  for (auto first = models_.begin(); first != models_.end();) {
    const auto end = std::find_if(first, models_.end(), [&](const auto& one) { return one.second != first->second; });
    const int last = std::prev(end)->first;
    ranges.push_back(first->first == last ? fmt::format("{} {}", last, first->second)
                                          : fmt::format("{}-{} {}", first->first, last, first->second));
    first = end;
  }
  return ranges.size() < 2 ? "" : fmt::format("{}", fmt::join(ranges, ", "));
}

bool Processors::are_alike(const std::vector<int>& cpus) const {
  return std::ranges::all_of(cpus, [&](int cpu) { return model_of(cpu) == model_of(cpus.front()); });
}

std::vector<int> Processors::fastest_first(std::vector<int> cpus) const {
  struct Kind {
    std::size_t cpus = 0;
    long capacity = 0;
  };
  std::map<std::string, Kind> kinds;
  for (const int cpu : cpus) {
    long capacity = 0;
    std::ifstream(root_ / fmt::format("sys/devices/system/cpu/cpu{}/cpu_capacity", cpu)) >> capacity;
    Kind& kind = kinds[model_of(cpu)];
    kind = {kind.cpus + 1, std::max(kind.capacity, capacity)};
  }
  std::ranges::stable_sort(cpus, std::greater(), [&](int cpu) {
    const Kind& kind = kinds.at(model_of(cpu));
    return std::pair(kind.cpus >= 2, kind.capacity);
  });
  return cpus;
}

}  // namespace hetbench
