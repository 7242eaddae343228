// Every contender and memory kind that hetbench knows, whether or not it can run here.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "contenders/adapter.hpp"

namespace hetbench {

enum class Launch : std::uint8_t {
  processes,   ///< A worker for each rank.
  threads,     ///< One worker, with a thread for each rank.
  mpi,         ///< A worker for each rank, all started by one `mpiexec`.
  standalone,  ///< A worker for each rank, from `hetbench_add_contender`, which is stopped between its slices.
};

/// Where a contender's code is: in hetbench, or in a program beside it that is built if its library is found.
struct Home {
  const Adapter* adapter = nullptr;
  std::string_view program{};
  std::string_view packages{};  ///< What to install for the program to be built.
  Launch launch = Launch::processes;
  /// Where its own `mpiexec` is, if not on the PATH. Such a build is not looked for on other hosts.
  std::string_view tools{};
};

struct Contender {
  std::string_view name;  ///< "stack/transport".
  std::string_view summary;
  std::string_view locality;  ///< The farthest peer that it can reach: "thread", "process" or "host".
  Home home;
  /// Its baseline is the raw interface under it where that ran, and otherwise the best of its rivals.
  std::string_view raw{};
  std::vector<std::string_view> rivals{};
  std::string_view floor{};  ///< What the hardware allows at this locality, where that is measured.
  /// It is from a user's worker, whose path `home.program` then is. In a gate between two builds of that worker,
  /// the path is empty.
  bool is_users = false;
  std::string_view warning{};  ///< For each of its cases.
  bool needs_naming = false;   ///< No run takes it by default.

  [[nodiscard]] std::string_view transport() const { return name.substr(name.find('/') + 1); }
  /// One that makes its own choice of fabric takes shared memory on one host, and a network between two.
  [[nodiscard]] bool crosses_hosts() const {
    return (locality == "host" || (transport() == "auto" && !is_users)) && home.tools.empty();
  }
  /// With device memory, what stays within one host reaches from device to device.
  [[nodiscard]] std::string_view locality_in(const Slice& slice) const {
    return slice.uses_device() && locality != "host" ? "device" : locality;
  }
};

/// It runs in every round, as the witness of how the machine moves.
inline constexpr std::string_view machine_floor = "floor/shm";

const std::vector<Contender>& all_contenders();

/// Any libfabric provider may be named. If `name` is "libfabric/CHOICE" or "hetcomm/ofi-CHOICE", this adds both to the
/// list, which moves its entries.
void add_fabric_contenders(std::string_view name);

struct UserContender {
  std::string name, summary;
  bool crosses_hosts = false, unreliable = false;
  std::string baseline, program, warning;
};

/// This too moves the list's entries.
void add_user_contender(UserContender described);

struct MemoryKind {
  std::string_view name;
  std::string_view summary;
};

const std::vector<MemoryKind>& all_memory_kinds();
std::vector<std::string_view> memory_kind_names();

}  // namespace hetbench
