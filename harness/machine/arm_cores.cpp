#include "machine/arm_cores.hpp"

#include <map>

#include <fmt/format.h>

namespace hetbench {

std::string arm_core_name(unsigned implementer, unsigned part) {
  struct Maker {
    const char* name;
    std::map<unsigned, const char*> parts;
  };
  static const std::map<unsigned, Maker> makers{
      {software_implementer, {"Emulated", {{0x051, "QEMU core"}}}},
      {0x41,
       {"Arm", {{0xd03, "Cortex-A53"},  {0xd04, "Cortex-A35"},   {0xd05, "Cortex-A55"},    {0xd07, "Cortex-A57"},
                {0xd08, "Cortex-A72"},  {0xd09, "Cortex-A73"},   {0xd0a, "Cortex-A75"},    {0xd0b, "Cortex-A76"},
                {0xd0c, "Neoverse-N1"}, {0xd0d, "Cortex-A77"},   {0xd0e, "Cortex-A76AE"},  {0xd40, "Neoverse-V1"},
                {0xd41, "Cortex-A78"},  {0xd42, "Cortex-A78AE"}, {0xd44, "Cortex-X1"},     {0xd46, "Cortex-A510"},
                {0xd47, "Cortex-A710"}, {0xd48, "Cortex-X2"},    {0xd49, "Neoverse-N2"},   {0xd4b, "Cortex-A78C"},
                {0xd4d, "Cortex-A715"}, {0xd4e, "Cortex-X3"},    {0xd4f, "Neoverse-V2"},   {0xd80, "Cortex-A520"},
                {0xd81, "Cortex-A720"}, {0xd82, "Cortex-X4"},    {0xd83, "Neoverse-V3AE"}, {0xd84, "Neoverse-V3"},
                {0xd85, "Cortex-X925"}, {0xd87, "Cortex-A725"},  {0xd89, "Cortex-A720AE"}, {0xd8e, "Neoverse-N3"}}}},
      {0x42, {"Broadcom", {}}},
      {0x43, {"Cavium", {{0x0a1, "ThunderX"}, {0x0af, "ThunderX2"}}}},
      {0x46, {"Fujitsu", {{0x001, "A64FX"}}}},
      {0x48, {"HiSilicon", {{0xd01, "Kunpeng 920"}}}},
      {0x4e, {"NVIDIA", {{0x003, "Denver 2"}, {0x004, "Carmel"}}}},
      {0x51, {"Qualcomm", {}}},
      {0x61, {"Apple", {}}},
      {0xc0, {"Ampere", {{0xac3, "Ampere-1"}, {0xac4, "Ampere-1A"}}}}};
  const auto maker = makers.find(implementer);
  if (maker == makers.end()) return fmt::format("implementer {:#04x} part {:#05x}", implementer, part);
  const auto& [name, parts] = maker->second;
  return parts.contains(part) ? fmt::format("{} {}", name, parts.at(part)) : fmt::format("{} part {:#05x}", name, part);
}

}  // namespace hetbench
