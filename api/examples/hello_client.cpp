// hello_client ADDRESS, such as shm://hello or tcp://127.0.0.1:7000
#include <iostream>

#include <hetcomm/hetcomm.hpp>

int main(int argc, char** argv) {
  hetcomm::Endpoint server = hetcomm::connect(argc > 1 ? argv[1] : "shm://hello", std::chrono::seconds(10));
  if (!server.send("Hello, server", hetcomm::forever)) return 1;
  std::string text(100, '\0');
  const hetcomm::Result got = server.recv(text, hetcomm::forever);
  std::cout << text.substr(0, got.bytes) << '\n';
  return got ? 0 : 1;
}
