// A SYCL kernel fills an array on the device, and another sums it on the peer's.
// Build with icpx -fsycl. Usage: sycl_array send|receive ADDRESS
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <memory>
#include <string_view>

#include <hetcomm/hetcomm.hpp>
#include <hetcomm/sycl.hpp>

int main(int argc, char** argv) try {
  const std::string_view role = argc == 3 ? argv[1] : "";
  if (role != "send" && role != "receive") {
    std::cerr << "usage: sycl_array send|receive ADDRESS\n";
    return 2;
  }
  constexpr std::size_t count = 1 << 20;
  const auto patience = std::chrono::seconds(30);
  sycl::queue queue(sycl::property::queue::in_order{});
  const std::shared_ptr<std::uint64_t> memory(sycl::malloc_device<std::uint64_t>(count, queue),
                                              [&](void* owned) { sycl::free(owned, queue); });
  std::uint64_t* const values = memory.get();
  const hetcomm::Buffer buffer = hetcomm::wrap_sycl(queue, values, count * sizeof *values);

  if (role == "send") {
    queue.parallel_for(count, [=](sycl::id<1> i) { values[i] = i; });  // The send waits for it.
    return hetcomm::connect(argv[2], patience).send(buffer, patience) ? 0 : 1;
  }

  hetcomm::Endpoint endpoint = hetcomm::Listener(argv[2]).accept(patience);
  hetcomm::Request receive = endpoint.prepare_recv(buffer);
  receive.order_with(hetcomm::wrap_sycl_queue(queue));
  if (receive.start() != hetcomm::Status::ok) return 1;  // The kernel below waits for it.
  std::uint64_t sum = 0;
  {
    sycl::buffer<std::uint64_t> result(&sum, 1);
    queue.submit([&](sycl::handler& handler) {
      handler.parallel_for(sycl::range(count), sycl::reduction(result, handler, sycl::plus<>()),
                           [=](sycl::id<1> i, auto& total) { total += values[i]; });
    });
  }
  if (!receive.wait(patience)) return 1;
  std::cout << "sum " << sum << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
