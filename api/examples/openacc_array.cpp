// An OpenACC loop fills an array on the device, and another sums it on the peer's. Only device pointers are passed.
// Build with -fopenacc. Usage: openacc_array send|receive ADDRESS
#include <openacc.h>

#include <cstddef>
#include <iostream>
#include <memory>
#include <string_view>

#include <hetcomm/hetcomm.hpp>

namespace {

constexpr std::size_t count = 1 << 20;
constexpr std::size_t size = count * sizeof(double);

/// OpenACC's device pointers are those of the runtime beneath it. With no accelerator, the device is the host.
hetcomm::Buffer wrap_device_pointer(void* pointer) {
  switch (acc_get_device_type()) {
    case acc_device_nvidia:
      return hetcomm::wrap_cuda(pointer, size);
    case acc_device_radeon:
      return hetcomm::wrap_hip(pointer, size);
    default:
      return hetcomm::Buffer::wrap({static_cast<std::byte*>(pointer), size});
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view role = argc == 3 ? argv[1] : "";
  if (role != "send" && role != "receive") {
    std::cerr << "usage: openacc_array send|receive ADDRESS\n";
    return 2;
  }
  const std::unique_ptr<void, void (*)(void*)> memory(acc_malloc(size), acc_free);
  const hetcomm::Buffer buffer = wrap_device_pointer(memory.get());
  auto* const values = static_cast<double*>(memory.get());
  const auto patience = std::chrono::seconds(10);

  if (role == "send") {
    // Without `async`, the loop has finished before the send begins.
#pragma acc parallel loop deviceptr(values)
    for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<double>(i);
    return hetcomm::connect(argv[2], patience).send(buffer, patience) ? 0 : 1;
  }

  if (!hetcomm::Listener(argv[2]).accept(patience).recv(buffer, patience)) return 1;
  double sum = 0;
#pragma acc parallel loop deviceptr(values) reduction(+ : sum)
  for (std::size_t i = 0; i < count; ++i) sum += values[i];
  std::cout << "sum " << static_cast<long long>(sum) << '\n';
  return 0;
} catch (const hetcomm::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
