// echo_server ADDRESS
//
// Serves any number of clients, such as echo_client, from one thread, and outlives them however they end.
// It sleeps until there is something to do, and leaves at once on SIGTERM.
#include <atomic>
#include <csignal>
#include <iostream>

#include <hetcomm/hetcomm.hpp>

#include "echo_service.hpp"

int main(int argc, char** argv) try {
  static hetcomm::Poller poller;
  static std::atomic<bool> stopping;
  EchoService service(argc > 1 ? argv[1] : "shm://hello", poller);
  std::signal(SIGTERM, [](int) {
    // A second signal may come while the poller is being destroyed.
    if (!stopping.exchange(true)) poller.wake();
  });
  while (!stopping) service.serve(hetcomm::forever);
  return 0;
} catch (const hetcomm::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
