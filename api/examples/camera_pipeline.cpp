// camera_pipeline camera|viewer ADDRESS
//
// The camera draws each frame where `claim` points. On shared memory that is the viewer's own buffer, so no frame is
// ever copied; on any other reliable address the same code sends it.
#include <algorithm>
#include <iostream>
#include <vector>

#include <hetcomm/hetcomm.hpp>

namespace {

constexpr std::size_t frame_size = 1920 * 1080 * 2;
constexpr std::uint32_t frames = 30;
constexpr std::size_t frames_in_flight = 3;
constexpr std::chrono::seconds patience(30);

int camera(const char* address) {
  hetcomm::Endpoint viewer = hetcomm::connect(address, patience);
  const hetcomm::Buffer own = hetcomm::Buffer::allocate(frame_size);
  for (std::uint32_t number = 0; number < frames; ++number) {
    // The viewer says when it has a buffer free, so that `claim` finds one.
    if (!viewer.recv({}, patience)) return 1;
    const hetcomm::Block frame = viewer.claim(own);
    std::ranges::fill(frame.bytes(), static_cast<std::byte>(number));
    if (!viewer.send(frame, patience, number)) return 1;
  }
  return 0;
}

int viewer(const char* address) {
  hetcomm::Endpoint camera = hetcomm::Listener(address).accept(patience);
  const hetcomm::Buffer pool = hetcomm::Buffer::allocate(frames_in_flight * frame_size);
  const auto frame = [&](std::size_t number) { return pool.block(number % frames_in_flight * frame_size, frame_size); };
  std::vector<hetcomm::Request> receives;
  const auto ask_for = [&](std::size_t number) {
    return number >= frames ||
           (receives[number % frames_in_flight].start() == hetcomm::Status::ok && camera.send({}, patience));
  };
  for (std::size_t number = 0; number < frames_in_flight; ++number) {
    receives.push_back(camera.prepare_recv(frame(number)));
    if (!ask_for(number)) return 1;
  }

  std::size_t uncopied = 0;
  for (std::size_t number = 0; number < frames; ++number) {
    const hetcomm::Result got = receives[number % frames_in_flight].wait(patience);
    const auto pixels = frame(number).bytes();
    const bool intact = std::ranges::count(pixels, static_cast<std::byte>(got.note)) == std::ssize(pixels);
    if (!got || !intact || !ask_for(number + frames_in_flight)) return 1;
    if (got.route == hetcomm::Route::in_place) ++uncopied;
  }
  std::cout << frames << " frames, " << uncopied << " without a copy\n";
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view role = argc == 3 ? argv[1] : "";
  if (role == "camera") return camera(argv[2]);
  if (role == "viewer") return viewer(argv[2]);
  std::cerr << "usage: camera_pipeline camera|viewer ADDRESS\n";
  return 2;
} catch (const hetcomm::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
