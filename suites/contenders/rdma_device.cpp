#include "contenders/rdma_device.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <set>
#include <sstream>

namespace hetbench {
namespace {

namespace fs = std::filesystem;

/// In the order of their names. There are none if the folder is missing.
std::set<fs::path> entries_of(const fs::path& folder) {
  std::error_code none;
  return {fs::directory_iterator(folder, none), {}};
}

std::string line_of(const fs::path& file) {
  std::string line;
  std::ifstream stream(file);
  std::getline(stream, line);
  return line;
}

fs::path target_of(const fs::path& link) {
  std::error_code none;
  return fs::read_symlink(link, none);
}

unsigned number_in(std::string_view text, const std::string& what, unsigned least, unsigned most) {
  const bool hexadecimal = text.starts_with("0x");
  const char* const end = text.data() + text.size();
  unsigned value = 0;
  const auto [stop, error] = std::from_chars(text.data() + (hexadecimal ? 2 : 0), end, value, hexadecimal ? 16 : 10);
  if (error == std::errc() && stop == end && value >= least && value <= most) return value;
  throw std::invalid_argument(what + " is a number from " + std::to_string(least) + " to " + std::to_string(most));
}

using Gid = std::array<unsigned char, 16>;

/// RoCE makes a GID of each IP address of its interface.
std::optional<Gid> gid_from(const std::string& address) {
  const std::string text = address.find(':') == std::string::npos ? "::ffff:" + address : address;
  Gid gid{};
  return inet_pton(AF_INET6, text.c_str(), gid.data()) == 1 ? std::optional(gid) : std::nullopt;
}

/// Of RoCE v2, if the port has both versions.
std::optional<unsigned> index_of_gid(const fs::path& port, const Place& place) {
  const std::optional<Gid> wanted = gid_from(place.address);
  std::optional<unsigned> found;
  for (unsigned index = 0; wanted && place.interface != "lo" && index <= UINT8_MAX; ++index) {
    const std::string entry = std::to_string(index);
    if (gid_from(line_of(port / "gids" / entry)) != wanted) continue;
    if (line_of(port / "gid_attrs/types" / entry) == "RoCE v2") return index;
    found = found.value_or(index);
  }
  return found;
}

/// An IPoIB interface's hardware address ends with the GID of its port (RFC 4391).
bool carries_ipoib(const fs::path& port, const fs::path& interface) {
  std::string hardware = line_of(interface / "address");
  std::string gid = line_of(port / "gids/0");
  std::erase(hardware, ':');
  std::erase(gid, ':');
  return !gid.empty() && hardware.ends_with(gid);
}

struct ActivePort {
  std::string name, driver;
  std::optional<unsigned> number{};   ///< Slingshot's adapters have no ports.
  std::optional<unsigned> own_gid{};  ///< The one that is made of the rank's address.
  std::array<bool, 3> merit{};
};

std::vector<ActivePort> active_ports(const Place& place, const fs::path& sysfs) {
  std::vector<ActivePort> ports;
  for (const fs::path& folder : entries_of(sysfs / "class/infiniband")) {
    for (const fs::path& port : entries_of(folder / "ports")) {
      if (!line_of(port / "state").ends_with(": ACTIVE")) continue;
      const bool is_infiniband = line_of(port / "link_layer") == "InfiniBand";
      const std::optional<unsigned> own_gid = is_infiniband ? std::nullopt : index_of_gid(port, place);
      const bool has_address = own_gid || carries_ipoib(port, sysfs / "class/net" / place.interface);
      const bool is_iwarp = line_of(folder / "node_type").ends_with("RNIC");
      ports.push_back({folder.filename(),
                       target_of(folder / "device/driver").filename(),
                       number_in(port.filename().string(), "a port", 0, UINT8_MAX),
                       own_gid,
                       {!is_iwarp, has_address, is_infiniband}});
    }
  }
  for (const fs::path& folder : entries_of(sysfs / "class/cxi")) ports.push_back({folder.filename(), "cxi"});
  return ports;
}

/// Only the kernel's software devices have a parent, which is the network interface that they run on.
bool has_parent(const std::string& name) { return exists(fs::path("/sys/class/infiniband") / name / "parent"); }

}  // namespace

RdmaDevice RdmaDevice::parse(std::string_view text) {
  RdmaDevice device;
  std::istringstream parts{std::string(text)};
  std::getline(parts, device.name, ':');
  int position = 0;
  for (std::string part; std::getline(parts, part, ':'); ++position) {
    const std::string value = part.substr(part.find('=') + 1);
    if (part.starts_with("sl=")) {
      device.service_level = number_in(value, "sl", 0, 15);
    } else if (part.starts_with("tclass=")) {
      device.traffic_class = number_in(value, "tclass", 0, UINT8_MAX);
    } else if (part.starts_with("pkey=")) {
      device.partition_key = number_in(value, "pkey", 1, UINT16_MAX);
    } else if (value != part || position > 1) {
      throw std::invalid_argument("give NAME[:PORT[:GID]], and then any of :sl=N, :tclass=N and :pkey=N");
    } else if (!part.empty()) {
      position == 0 ? device.port = number_in(part, "the port", 1, UINT8_MAX)
                    : device.gid = number_in(part, "the GID's index", 0, UINT8_MAX);
    }
  }
  return device;
}

std::optional<RdmaDevice> RdmaDevice::choose(const Place& place, const fs::path& sysfs) {
  RdmaDevice device = parse(place.device);
  const std::vector<ActivePort> ports = active_ports(place, sysfs);
  const ActivePort* best = nullptr;
  std::string choices;
  for (const ActivePort& port : ports) {
    choices += (choices.empty() ? "" : ", ") + port.name + (port.number ? ":" + std::to_string(*port.number) : "");
    const bool fits = (device.name.empty() || device.name == port.name) && (!device.port || device.port == port.number);
    if (fits && (best == nullptr || port.merit > best->merit)) best = &port;
  }
  if (best == nullptr) {
    if (place.device.empty() || (ports.empty() && entries_of(sysfs / "class/infiniband").empty())) return std::nullopt;
    throw std::runtime_error("--rdma-device " + place.device + " names no active port; " +
                             (ports.empty() ? "this host has none, as ibv_devinfo shows" : "choose from " + choices));
  }
  std::tie(device.name, device.port, device.driver) = std::tie(best->name, best->number, best->driver);
  if (!device.gid) device.gid = best->own_gid;
  return device;
}

const std::optional<RdmaDevice>& RdmaDevice::of(const Place& place) {
  static const std::optional<RdmaDevice> chosen = choose(place);
  return chosen;
}

const RdmaDevice& RdmaDevice::for_verbs(const Place& place) {
  if (entries_of("/sys/class/infiniband").empty()) {
    throw Unsupported("this host has no RDMA device; ci/rdma-vm emulates one");
  }
  const std::optional<RdmaDevice>& chosen = of(place);
  if (!chosen) throw Unsupported("this host has no RDMA device with an active port; see ibv_devinfo");
  if (!chosen->port) throw Unsupported(chosen->name + " has no verbs; reach it through libfabric");
  return *chosen;
}

bool RdmaDevice::prefers_verbs() const {
  return std::ranges::count(std::array{"hfi1", "ib_qib", "efa", "cxi"}, driver) == 0;
}

bool RdmaDevice::is_emulated() const { return has_parent(name); }

void describe_adapter(const std::string& name, unsigned port, Outcome& outcome) {
  const std::string label = port > 1 ? name + ":" + std::to_string(port) : name;
  outcome.adapter = outcome.is_rdma ? outcome.adapter + "+" + label : label;
  outcome.is_rdma = true;
  if (has_parent(name)) {
    outcome.warnings.emplace_back("the RDMA device is emulated: these figures say nothing about performance");
  }
}

bool describe_open_adapters(const Place& place, Outcome& outcome) {
  std::set<std::string> names;
  for (const fs::path& descriptor : entries_of("/proc/self/fd")) {
    const fs::path file = target_of(descriptor);
    if (file.string().starts_with("/dev/infiniband/uverbs")) {
      names.insert(line_of("/sys/class/infiniband_verbs" / file.filename() / "ibdev"));
    } else if (file.string().starts_with("/dev/hfi1_") || file.string().starts_with("/dev/cxi")) {
      names.insert(file.filename());
    }
  }
  for (const std::string& name : names) {
    const std::optional<RdmaDevice>& chosen = RdmaDevice::of(place);
    describe_adapter(name, chosen && chosen->name == name ? chosen->port.value_or(1) : 1, outcome);
  }
  return !names.empty();
}

void describe_tcp(const Place& place, const std::string& interface, Outcome& outcome) {
  outcome.adapter = interface;
  if (place.transport != "auto" || place.interface == "lo") return;
  if (const std::optional<RdmaDevice>& unused = RdmaDevice::of(place)) {
    outcome.warnings.push_back("it fell back to TCP although the host has the RDMA adapter " + unused->name +
                               ", so this is not its best, and a win over it says little");
  }
}

}  // namespace hetbench
