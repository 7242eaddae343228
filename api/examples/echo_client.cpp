// echo_client ADDRESS SIZE...
//
// Sends echo_server a message of each size, in bytes, and checks what comes back.
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include <hetcomm/hetcomm.hpp>

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "usage: echo_client ADDRESS SIZE...\n";
    return 2;
  }
  hetcomm::Endpoint server = hetcomm::connect(argv[1], std::chrono::seconds(10));
  for (const char* size : std::span(argv, argc).subspan(2)) {
    std::vector<std::uint8_t> message(std::stoul(size));
    std::iota(message.begin(), message.end(), std::uint8_t{1});
    std::vector<std::uint8_t> echo(message.size());
    hetcomm::Result result = server.send(message, hetcomm::forever);
    if (result) result = server.recv(echo, hetcomm::forever);
    if (!result || echo != message) {
      std::cerr << "no true echo: " << to_string(result.status) << ' ' << server.reason() << '\n';
      return 1;
    }
    std::cout << result.bytes << " bytes came back\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
