// A program that uses what hetcomm 1.1 adds to the C++ API, but for the streams of OpenCL and SYCL, and Level Zero.
// Frozen: see ../README.md.
#include <poll.h>

#include <array>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include <hetcomm/hetcomm.hpp>
#include <hetcomm/topic.hpp>

/// Only compiled and linked.
void use_devices(hetcomm::Endpoint& peer, int dmabuf, void* cuda_stream, void* hip_stream) {
  const hetcomm::Buffer frame = hetcomm::wrap_dmabuf(dmabuf, 4096);
  hetcomm::Request send = peer.prepare_send(frame);
  send.order_with(hetcomm::wrap_cuda_stream(cuda_stream));
  send.order_with(hetcomm::wrap_hip_stream(hip_stream));
  send.order_with(hetcomm::Stream());
}

namespace {

using namespace std::chrono_literals;
using hetcomm::Endpoint;
using hetcomm::Poller;
using hetcomm::Request;
using hetcomm::Status;

constexpr hetcomm::Timeout patience = 60s;

void check(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::cerr << "the check on line " << where.line() << " failed\n";
  std::_Exit(1);
}

struct Ends {
  Endpoint client;
  Endpoint server;
};

Ends connect_in_one_thread(const std::string& address, const hetcomm::Options& options) {
  hetcomm::Listener listener(address, options);
  hetcomm::Connector connector(listener.address(), options, patience);
  Poller poller;
  poller.add(listener, 0);
  poller.add(connector, 1);
  Ends ends;
  for (int missing = 2; missing > 0; --missing) {
    std::array<Poller::Event, 1> events;
    check(poller.wait(events, patience) == 1 && events[0].result.ok());
    const bool is_server = events[0].key == 0;
    std::optional<Endpoint> endpoint = is_server ? listener.try_accept() : connector.try_connect();
    if (!endpoint) std::abort();
    (is_server ? ends.server : ends.client) = std::move(*endpoint);
    is_server ? poller.remove(listener) : poller.remove(connector);
  }
  check(listener.stats().accepted == 1 && listener.stats().refused == 0);
  listener.abort();
  return ends;
}

void messages_of_unknown_length(Endpoint& client, Endpoint& server) {
  check(client.send("header and body", patience, 7).ok());
  const hetcomm::Result next = server.peek(patience);
  check(next.bytes == 15 && next.note == 7);
  std::array<char, 11> head{};
  std::vector<std::byte> rest;
  check(server.recv_whole(head, rest, patience).ok() && head[0] == 'h' && rest.size() == 4);
  check(client.stats().sent == 1 && server.stats().bytes_received == 15);
}

void in_an_event_loop(Endpoint& client, Endpoint& server) {
  std::array<char, 8> text{};
  Request receive = server.prepare_recv(text);
  Request first = client.prepare_send("first");
  Request second = client.prepare_send("second");
  Poller poller;
  poller.add(receive, 42);
  check(receive.start() == Status::ok);
  check(hetcomm::start_together(std::array{&first, &second}) == Status::ok);
  check(first.wait(patience).ok() && second.wait(patience).ok());
  std::array<Poller::Event, 4> events;
  while (poller.wait(events, 0s) == 0) {
    pollfd watched{.fd = poller.fd(), .events = POLLIN};
    check(poll(&watched, 1, 60'000) == 1);
  }
  check(events[0].key == 42 && events[0].result.bytes == 5 && server.recv(text, patience).bytes == 6);
  poller.wake();
  check(poller.wait(events, patience) == 0);
}

void endpoints(const std::string& address, const hetcomm::Options& options) {
  auto [client, server] = connect_in_one_thread(address, options);
  check(server.peer().address.starts_with(address.substr(0, 4)));
  messages_of_unknown_length(client, server);
  in_an_event_loop(client, server);
  client.abort();
  check(server.peek(patience).status == Status::disconnected && !server.reason().empty());
}

void a_view() {
  const hetcomm::Buffer shown = hetcomm::Buffer::allocate(8);
  shown.bytes()[3] = std::byte{9};
  auto [client, server] = connect_in_one_thread("thread://view", {});
  const hetcomm::Remote remote = client.attach(server.expose(shown, hetcomm::Access::read));
  check(remote.view().size() == 8 && remote.view()[3] == std::byte{9});
}

void a_topic() {
  hetcomm::Publisher publisher({"thread://frames", "tcp://127.0.0.1:0"},
                               {.size = 64, .slots = 4, .when_full = hetcomm::WhenFull::wait});
  hetcomm::Subscriber newest(publisher.address(), {.keep = hetcomm::Keep::newest}, patience);
  hetcomm::Subscriber every(publisher.address(1), patience);
  check(publisher.subscribers() == 2 && newest.in_place() && !every.in_place());
  for (std::uint8_t number = 0; number < 3; ++number) {
    hetcomm::Loan frame = publisher.loan(patience);
    check(frame.status() == Status::ok);
    frame.bytes()[0] = std::byte{number};
    check(publisher.publish(std::move(frame), 1, 100U + number).ok());
    const hetcomm::Sample sample = every.take(patience);
    check(sample && sample.sequence() == number && sample.note() == 100U + number && sample.block().size() == 1);
  }
  const hetcomm::Sample last = newest.take(patience);
  check(last && last.bytes()[0] == std::byte{2} && last.missed() == 2 && newest.missed() == 2);
  check(publisher.close(patience) == Status::ok && every.take(patience).status() == Status::closed);
  newest.close();
  check(newest.take(patience).status() == Status::cancelled);
}

}  // namespace

int main() {
  hetcomm::configure_library_thread({.cpu = -1, .priority = 0});
  endpoints("thread://pair", {});
  endpoints("tcp://127.0.0.1:0", {.priority = hetcomm::Priority::urgent});
  a_view();
  a_topic();
}
