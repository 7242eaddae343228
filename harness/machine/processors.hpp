// What the kernel says of the CPUs. `root` holds /sys and /proc.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace hetbench {

class Processors {
 public:
  /// `architecture` is this program's, as uname has it.
  Processors(const std::filesystem::path& root, std::string architecture);
  explicit Processors(const std::filesystem::path& root = "/");

  /// With each kind of core, as in "Arm Cortex-A55 + Arm Cortex-A76".
  [[nodiscard]] std::string model() const;
  /// As in "0-3 Arm Cortex-A55, 4-7 Arm Cortex-A76"; empty if all are alike.
  [[nodiscard]] std::string kinds() const;
  /// From the device tree; empty without one.
  [[nodiscard]] const std::string& board() const { return board_; }
  [[nodiscard]] const std::string& architecture() const { return architecture_; }

  /// An emulator that plays a real model exactly is found only to be virtual.
  [[nodiscard]] bool is_emulated() const { return is_emulated_; }
  [[nodiscard]] bool is_virtual() const { return is_virtual_ || is_emulated_; }

  [[nodiscard]] bool are_alike(const std::vector<int>& cpus) const;
  /// In their order, but with the kind of core first that has the most capacity, of those with two or more.
  [[nodiscard]] std::vector<int> fastest_first(std::vector<int> cpus) const;

 private:
  void read_cpuinfo();
  [[nodiscard]] std::string model_of(int cpu) const { return models_.contains(cpu) ? models_.at(cpu) : ""; }

  std::filesystem::path root_;
  std::string architecture_, board_;
  std::map<int, std::string> models_;
  bool is_emulated_ = false, is_virtual_ = false;
};

}  // namespace hetbench
