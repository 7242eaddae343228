// hello_server ADDRESS, such as shm://hello or tcp://127.0.0.1:7000
#include <iostream>

#include <hetcomm/hetcomm.hpp>

int main(int argc, char** argv) {
  hetcomm::Listener listener(argc > 1 ? argv[1] : "shm://hello");
  hetcomm::Endpoint client = listener.accept(hetcomm::forever);
  std::string text(100, '\0');
  const hetcomm::Result got = client.recv(text, hetcomm::forever);
  std::cout << text.substr(0, got.bytes) << '\n';
  return got && client.send("Hello, client", hetcomm::forever) ? 0 : 1;
}
