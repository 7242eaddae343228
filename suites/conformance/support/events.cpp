#include "support/events.hpp"

#include <string>
#include <thread>

namespace hetcomm::conformance {

Scope everywhere() { return natural().on(library_peers | raw_stream | raw_datagrams).any_memory(); }

Scope plentiful(unsigned reach) { return reliable().on(reach | plain_tcp).any_memory(); }

void send_number(Endpoint& endpoint, std::uint64_t number, Where where) {
  must(endpoint.send(Block::of(number), patience), Status::ok, where);
}

std::uint64_t receive_number(Endpoint& endpoint, Where where) {
  std::uint64_t number = 0;
  must(endpoint.recv(Block::of(number), patience), Status::ok, where);
  return number;
}

Inbox::Inbox(Endpoint& endpoint, Poller& poller, std::uint64_t key) : Inbox(endpoint) {
  poller.add(request, key);
  must(request.start());
}

Event next_event(Poller& poller, Where where) {
  const auto begin = Clock::now();
  Event event;
  must_hold(poller.wait({&event, 1}, patience) == 1, "an event comes", where);
  must_hold(Clock::now() - begin < patience, "a wait does not sleep through its event", where);
  return event;
}

Checked must_get(Poller& poller, std::uint64_t key, Status status, Where where) {
  const Event event = next_event(poller, where);
  if (event.key != key) {
    throw Failure("expected an event with key " + std::to_string(key) + ", got " + std::to_string(event.key), where);
  }
  return must(event.result, status, where);
}

void must_be_quiet(Poller& poller, Where where) {
  if (Event event; poller.wait({&event, 1}, moment) != 0) {
    throw Failure("expected no event, got " + std::string(to_string(event.result.status)) + " with key " +
                      std::to_string(event.key),
                  where);
  }
}

void must_come_true(const std::function<bool()>& condition, const char* what, Where where) {
  for (const auto deadline = Clock::now() + patience; !condition(); std::this_thread::sleep_for(200us)) {
    must_hold(Clock::now() < deadline, what, where);
  }
}

void must_be_quick(Clock::duration limit, const std::function<Clock::duration()>& trial, const char* what,
                   Where where) {
  must_come_true([&] { return trial() < limit; }, what, where);
}

std::uint32_t rounds(std::uint32_t count) { return current().waiting == Waiting::spin ? count / 10 : count; }

}  // namespace hetcomm::conformance
