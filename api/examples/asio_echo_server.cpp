// asio_echo_server ADDRESS
//
// echo_server inside a program that already has an event loop. Boost.Asio does all the sleeping.
#include <unistd.h>

#include <csignal>
#include <iostream>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <hetcomm/hetcomm.hpp>

#include "echo_service.hpp"

namespace {

namespace asio = boost::asio;

/// Serves what is ready, and has itself called again when there may be more.
void serve(EchoService& service, asio::posix::stream_descriptor& watch) {
  if (service.serve(std::chrono::seconds(0))) {
    // The descriptor can be trusted only once a wait has found nothing. Posting gives other handlers their turn.
    asio::post(watch.get_executor(), [&] { serve(service, watch); });
  } else {
    watch.async_wait(asio::posix::stream_descriptor::wait_read, [&](const boost::system::error_code& error) {
      if (!error) serve(service, watch);
    });
  }
}

}  // namespace

int main(int argc, char** argv) try {
  hetcomm::Poller poller;
  EchoService service(argc > 1 ? argv[1] : "shm://hello", poller);

  asio::io_context loop;
  asio::posix::stream_descriptor watch(loop, ::dup(poller.fd()));  // Asio closes what it is given.
  asio::signal_set signals(loop, SIGTERM);
  signals.async_wait([&](const boost::system::error_code& /*error*/, int /*signal*/) { loop.stop(); });
  serve(service, watch);
  loop.run();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
