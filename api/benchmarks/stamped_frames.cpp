// stamped_frames COUNT [ADDRESS SIZE]...: publishes on each topic in turn. Every byte of a frame is written, and at
// last its final eight, with the time in nanoseconds.
#include <cstring>
#include <iostream>
#include <thread>

#include <hetcomm/topic.hpp>

int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  if (argc < 4 || argc % 2 != 0) return std::cerr << "usage: stamped_frames COUNT [ADDRESS SIZE]...\n", 2;
  std::vector<hetcomm::Publisher> topics;
  for (int index = 2; index < argc; index += 2)
    topics.emplace_back(argv[index], hetcomm::PublisherOptions{.size = std::stoul(argv[index + 1])});
  for (const hetcomm::Publisher& topic : topics) {
    while (topic.subscribers() == 0) std::this_thread::sleep_for(1ms);
  }

  for (int number = 0; number < std::stoi(argv[1]); ++number) {
    for (hetcomm::Publisher& topic : topics) {
      // Each size follows the same pause, however long it takes to fill.
      const auto due = std::chrono::steady_clock::now() + 1ms;
      hetcomm::Loan frame = topic.loan(10s);
      if (!frame) return std::cerr << topic.reason() << '\n', 1;
      std::ranges::fill(frame.bytes(), static_cast<std::byte>(number));
      while (std::chrono::steady_clock::now() < due) {
      }
      const std::int64_t stamp = std::chrono::steady_clock::now().time_since_epoch() / 1ns;
      std::memcpy(frame.bytes().last(sizeof stamp).data(), &stamp, sizeof stamp);
      if (!topic.publish(std::move(frame))) return std::cerr << topic.reason() << '\n', 1;
    }
  }
}
