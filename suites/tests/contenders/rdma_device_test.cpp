#include "contenders/rdma_device.hpp"

#include <unistd.h>

#include <fstream>

#include <gmock/gmock.h>

namespace hetbench {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// A sysfs with an iWARP adapter, two for RoCE, and one for InfiniBand whose first port is down.
class Adapters : public testing::Test {
 protected:
  void SetUp() override {
    add_port("irdma0", 1, "Ethernet", {"0000:0000:0000:0000:0000:ffff:0a00:0009"});
    write("class/infiniband/irdma0/node_type", "4: RNIC");
    add_port("mlx5_0", 1, "Ethernet", {"fe80:0000:0000:0000:0000:0000:0000:0001"});
    add_port("mlx5_1", 1, "Ethernet", {"fe80::2", "fe80::2", "::ffff:0a00:0001", "::ffff:0a00:0001"});
    add_port("mlx5_2", 1, "InfiniBand", {"fe80:0000:0000:0000:0002:c903:0000:0001"});
    write("class/infiniband/mlx5_2/ports/1/state", "1: DOWN");
    add_port("mlx5_2", 2, "InfiniBand", {"fe80:0000:0000:0000:0002:c903:0000:0002"});
    add_port("mlx5_3", 1, "InfiniBand", {"fe80:0000:0000:0000:0002:c903:0000:0003"});
    write("class/net/ib1/address", "80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:00:03");
  }
  void TearDown() override { fs::remove_all(root); }

  void write(const fs::path& file, const std::string& line) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << line << '\n';
  }

  void add_port(const std::string& name, int port, const std::string& link, const std::vector<std::string>& gids) {
    const fs::path folder = fs::path("class/infiniband") / name / "ports" / std::to_string(port);
    write(folder / "state", "4: ACTIVE");
    write(folder / "link_layer", link);
    for (std::size_t index = 0; index < gids.size(); ++index) {
      write(folder / "gids" / std::to_string(index), gids[index]);
      write(folder / "gid_attrs/types" / std::to_string(index), index % 2 == 0 ? "IB/RoCE v1" : "RoCE v2");
    }
  }

  [[nodiscard]] std::string chosen(const std::string& address, const std::string& interface,
                                   const std::string& given = {}) const {
    const auto device = RdmaDevice::choose({.address = address, .device = given, .interface = interface}, root);
    if (!device) return "none";
    return device->name + ":" + std::to_string(device->port.value_or(0)) +
           (device->gid ? ":" + std::to_string(*device->gid) : "");
  }

  fs::path root = testing::TempDir() + "hetbench-sysfs-" + std::to_string(getpid());
};

TEST_F(Adapters, ThePortThatHasTheAddressComesFirstAndThenInfiniBand) {
  EXPECT_EQ(chosen("10.0.0.1", "eth1"), "mlx5_1:1:3");
  EXPECT_EQ(chosen("10.1.0.1", "ib1"), "mlx5_3:1");
  EXPECT_EQ(chosen("192.168.0.1", "eno1"), "mlx5_2:2");
  EXPECT_EQ(chosen("10.0.0.9", "eth9"), "mlx5_2:2");
}

TEST_F(Adapters, WhatIsNamedStandsAndTheRestIsChosen) {
  EXPECT_EQ(chosen("10.0.0.1", "eth1", "mlx5_0"), "mlx5_0:1");
  EXPECT_EQ(chosen("10.0.0.1", "eth1", "mlx5_1::2"), "mlx5_1:1:2");
  EXPECT_EQ(chosen("10.0.0.1", "eth1", ":sl=3"), "mlx5_1:1:3");
  EXPECT_THAT([&] { (void)chosen("10.0.0.1", "eth1", "mlx5_2:1"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("irdma0:1, mlx5_0:1, mlx5_1:1, mlx5_2:2, mlx5_3:1")));
}

TEST_F(Adapters, SomeAreAtTheirBestWithoutVerbs) {
  fs::create_directories(root / "class/infiniband/mlx5_0/device");
  fs::create_symlink("../../bus/pci/drivers/efa", root / "class/infiniband/mlx5_0/device/driver");
  EXPECT_FALSE(RdmaDevice::choose({.device = "mlx5_0"}, root).value_or(RdmaDevice()).prefers_verbs());
  EXPECT_TRUE(RdmaDevice::choose({.device = "mlx5_1"}, root).value_or(RdmaDevice()).prefers_verbs());
  fs::remove_all(root / "class/infiniband");
  EXPECT_EQ(chosen("10.0.0.1", "eth1"), "none");
  write("class/cxi/cxi0/dev", "");
  EXPECT_EQ(chosen("10.0.0.1", "hsn0"), "cxi0:0");
}

TEST(RdmaDevice, ReadsEachPartAndNamesABadOne) {
  const RdmaDevice device = RdmaDevice::parse("mlx5_0:2:3:tclass=106:sl=5:pkey=0x8001");
  EXPECT_THAT(device, testing::FieldsAre("mlx5_0", 2, 3, 5, 106, 0x8001, ""));
  for (const auto& [text, cause] : {std::pair("a:0", "the port"),
                                    {"a:1:x", "GID"},
                                    {"a:1:2:3", "NAME[:PORT[:GID]]"},
                                    {"a:sl=16", "0 to 15"},
                                    {"a:tos=1", ":tclass=N"},
                                    {"a:pkey=", "pkey"}}) {
    EXPECT_THAT([text = text] { RdmaDevice::parse(text); }, ThrowsMessage<std::invalid_argument>(HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace hetbench
