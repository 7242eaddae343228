// camera_topic camera ADDRESS...
// camera_topic recorder|detector|viewer ADDRESS
//
// The recorder gets every frame, the slow detector only the newest, and the viewer comes and goes.
#include <algorithm>
#include <iostream>
#include <thread>
#include <vector>

#include <hetcomm/topic.hpp>

using namespace std::chrono_literals;

namespace {

int camera(const std::vector<std::string>& addresses) {
  hetcomm::Publisher camera(addresses, {.size = std::size_t{1920} * 1080, .slots = 8});
  while (camera.subscribers() < 2) std::this_thread::sleep_for(10ms);
  for (int number = 0; number < 100; ++number) {
    hetcomm::Loan frame = camera.loan(30s);  // It waits if the recorder is eight frames behind.
    std::ranges::fill(frame.bytes(), static_cast<std::byte>(number));
    if (!camera.publish(std::move(frame))) return 1;
    std::this_thread::sleep_for(10ms);
  }
  return camera.close(30s) == hetcomm::Status::ok ? 0 : 1;
}

int follow(const char* address, const hetcomm::SubscriberOptions& options, std::chrono::milliseconds work, int most) {
  hetcomm::Subscriber subscriber(address, options, 30s);
  int taken = 0;
  for (; taken != most; ++taken) {
    const hetcomm::Sample frame = subscriber.take(30s);  // On this host, it is the camera's own memory.
    if (frame.status() == hetcomm::Status::closed) break;
    if (!frame) throw hetcomm::Error(frame.status(), subscriber.reason());
    std::this_thread::sleep_for(work);
    if (frame.bytes().back() != static_cast<std::byte>(frame.sequence())) return 1;
  }
  std::cout << taken << " frames, " << subscriber.missed() << " missed\n";
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view role = argc >= 3 ? argv[1] : "";
  if (role == "camera") return camera({argv + 2, argv + argc});
  if (role == "recorder") return follow(argv[2], {.keep = hetcomm::Keep::all}, 0ms, -1);
  if (role == "detector") return follow(argv[2], {.keep = hetcomm::Keep::newest}, 100ms, -1);
  if (role == "viewer") return follow(argv[2], {.keep = hetcomm::Keep::newest, .from_last = true}, 0ms, 5);
  std::cerr << "usage: camera_topic camera ADDRESS... | recorder|detector|viewer ADDRESS\n";
  return 2;
} catch (const hetcomm::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
