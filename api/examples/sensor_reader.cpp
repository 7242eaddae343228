// sensor_reader ADDRESS COUNT, such as udp+raw://0.0.0.0:5000 or mcast://239.1.2.3:5000?interface=eth0
//
// Prints COUNT readings from a sensor that knows nothing of this library, and sends each as text in a plain datagram:
//   echo 21.5 | socat - UDP:127.0.0.1:5000
#include <cstdlib>
#include <iostream>

#include <hetcomm/hetcomm.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: sensor_reader ADDRESS COUNT\n";
    return 2;
  }
  hetcomm::Listener listener(argv[1], {.require = {hetcomm::Feature::messages}});
  hetcomm::Endpoint sensor = listener.accept(hetcomm::forever);
  std::string reading(64, '\0');
  for (long left = std::strtol(argv[2], nullptr, 10); left > 0; --left) {
    const hetcomm::Result got = sensor.recv(reading, std::chrono::seconds(30));
    if (!got) {
      std::cerr << "no reading: " << to_string(got.status) << '\n';
      return 1;
    }
    std::cout << "reading: " << reading.substr(0, got.bytes) << '\n';
  }
  return 0;
} catch (const hetcomm::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
