// telemetry_collector ADDRESS FILE
//
// Appends the readings of one telemetry_sender to FILE, each once and one to a line, until that sender closes.
// It may be killed and started again at any time.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include <hetcomm/hetcomm.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: telemetry_collector ADDRESS FILE\n";
    return 2;
  }
  std::ifstream earlier(argv[2]);
  std::uint64_t stored = std::count(std::istreambuf_iterator<char>(earlier), {}, '\n');
  std::ofstream file(argv[2], std::ios::app);
  file.exceptions(std::ios::failbit | std::ios::badbit);

  hetcomm::Endpoint sender = hetcomm::Listener(argv[1]).accept(hetcomm::forever);
  hetcomm::Result next;
  std::uint64_t number = 0;
  std::vector<std::byte> reading;
  while ((next = sender.recv_whole(hetcomm::Block::of(number), reading, hetcomm::forever))) {
    // A sender that resumes repeats those that it cannot be sure of.
    if (number < stored) continue;
    if (number > stored) throw std::runtime_error("reading " + std::to_string(stored) + " is missing");
    file.write(reinterpret_cast<const char*>(reading.data()), std::ssize(reading)) << '\n' << std::flush;
    ++stored;
  }
  if (next.status != hetcomm::Status::closed) throw std::runtime_error(sender.reason());
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
