// A thousand endpoints in one process: what they hold, and how `wait_any` and a Poller serve them.
#include <sys/resource.h>

#include <fstream>
#include <optional>

#include "support/events.hpp"
#include "support/resources.hpp"
#include "support/scarcity.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

/// The most that one endpoint holds.
constexpr std::int64_t descriptors_each = 2;
/// The most that all endpoints share: one for each thread that has been asleep at once, and the library thread's.
constexpr std::int64_t shared_descriptors = 4;

void limit_descriptors(rlim_t count) {
  rlimit limit{};
  system_call(::getrlimit(RLIMIT_NOFILE, &limit));
  if (limit.rlim_max < count) throw NotAvailable("the hard limit on open files is under " + std::to_string(count));
  limit.rlim_cur = count;
  system_call(::setrlimit(RLIMIT_NOFILE, &limit));
}

std::int64_t shared_kib_mapped() {
  std::ifstream maps("/proc/self/maps");
  std::uint64_t total = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  char dash = 0;
  for (std::string rest; std::getline(maps >> std::hex >> begin >> dash >> end, rest);) {
    if (rest.at(4) == 's') total += end - begin;
  }
  return static_cast<std::int64_t>(total / kib);
}

/// Both ends of many connections, with a receive started on each accepted one.
struct Many {
  explicit Many(std::size_t count) {
    Listener listener(fresh_address(), options());
    const std::string address = listener.address();
    const auto connector = in_background([&] {
      while (clients.size() < count) clients.push_back(connect(address, options(), patience));
    });
    while (servers.size() < count) servers.push_back(listener.accept(patience));
    for (Endpoint& server : servers) all.push_back(&receives.emplace_back(started(server.prepare_recv({}))));
  }

  /// From now on, waits go through a Poller.
  void use_poller() {
    poller.emplace();
    for (std::size_t index = 0; index < all.size(); ++index) poller->add(*all[index], index);
  }

  Ready wait(Timeout timeout) {
    if (!poller) return wait_any(all, timeout);
    Event event;
    if (poller->wait({&event, 1}, timeout) == 0) return {.result = {.status = Status::timed_out}};
    return {event.key, event.result};
  }

  /// Waits for a message, which must have come with its client's number, and starts that receive again.
  std::size_t serve() {
    const Ready ready = wait(patience);
    must_hold(must(ready.result).note == ready.index, "a message ends the receive of its own endpoint");
    must(all[ready.index]->start());
    return ready.index;
  }
  void send(std::size_t client) { must(clients[client].send({}, patience, static_cast<std::uint32_t>(client))); }

  std::vector<Endpoint> clients;
  std::vector<Endpoint> servers;
  std::deque<Request> receives;
  std::vector<Request*> all;
  std::optional<Poller> poller;
};

void must_serve_backlogs_in_turn(Many& many) {
  constexpr std::size_t backlog = 3;
  for (std::size_t client = 0; client < many.clients.size(); ++client) {
    for (std::size_t message = 0; message < backlog; ++message) many.send(client);
    // A stream may hold back a send that follows another, until the next wait.
    must(many.clients[client].recv({}, 0s), Status::timed_out);
  }
  sleep_for(10 * moment);
  std::vector<std::size_t> served(many.clients.size());
  for (std::size_t turn = 0; turn < backlog * served.size(); ++turn) {
    const std::size_t earlier = served[many.serve()]++;
    must_hold(earlier < backlog, "each message is served once");
    must_hold(many.poller || earlier == turn / served.size(), "each is served once before any is served again");
  }
}

void must_wake_for_any_one(Many& many) {
  for (const std::size_t client : {many.clients.size() - 1, std::size_t{0}, many.clients.size() / 2}) {
    const auto sender = in_background([&] {
      sleep_for(moment);
      many.send(client);
    });
    EXPECT_EQ(many.serve(), client);
  }
  must(many.wait(0s).result, Status::timed_out);
  must(many.wait(moment).result, Status::timed_out);
}

void must_report_ends(Many& many) {
  const auto must_end = [&](std::size_t index, Status status, const std::function<void()>& cause) {
    const auto causer = in_background([&] {
      sleep_for(moment);
      cause();
    });
    const Ready ready = many.wait(patience);
    must(ready.result, status);
    EXPECT_EQ(ready.index, index);
  };
  must_end(1, Status::closed, [&] { must(many.clients[1].close(patience)); });
  must_end(2, Status::disconnected, [&] { many.clients[2].abort(); });
  must_end(3, Status::cancelled, [&] { many.servers[3].abort(); });
}

void must_serve(Many& many) {
  must_serve_backlogs_in_turn(many);
  must_wake_for_any_one(many);
  must_report_ends(many);
}

CONFORMANCE(R10, WaitAnyServesDozensOfEndpointsAndThenTheirSuccessors, plentiful().all_waits()) {
  // The second lot get the descriptor numbers of the first.
  for (int lot = 0; lot < 2; ++lot) {
    Many many(24);
    must_serve(many);
  }
}

CONFORMANCE(R10, WaitAnyServesAThousandEndpointsFairly, plentiful()) {
  in_own_process([] {
    limit_descriptors(2 * 1000 * descriptors_each + 100);
    Many many(1000);
    must_serve(many);
  });
}

CONFORMANCE(R14, APollerServesAThousandEndpoints, plentiful()) {
  in_own_process([] {
    limit_descriptors(2 * 1000 * descriptors_each + 100);
    Many many(1000);
    many.use_poller();
    must_serve(many);
  });
}

CONFORMANCE(R10, AnIdleEndpointHoldsLittle, plentiful()) {
  constexpr std::int64_t count = 32;
  const Resources before = Resources::now();
  const std::int64_t mapped_before = shared_kib_mapped();
  const Many many(count / 2);
  const Resources after = Resources::now();
  EXPECT_LE(after.descriptors - before.descriptors, count * descriptors_each + shared_descriptors);
  // Mappings are rounded up to pages, and memory is touched a page at a time. Many Arm servers have 64 KiB ones.
  const std::int64_t page_kib = ::getpagesize() / 1024;
  EXPECT_LT(shared_kib_mapped() - mapped_before, count * (508 + page_kib))
      << "another process would map both ends' memory too";
  if (!is_sanitized) {
    EXPECT_LT(after.resident_kib - before.resident_kib, count * (208 + 12 * page_kib));
  }
}

/// Calls `join` with `spare` descriptors to do it in. False if it failed, as it then must, by naming the limit.
template <class Join>
bool joins_with(std::int64_t spare, Join join) {
  std::string refusal;
  try {
    const FewDescriptors few(static_cast<int>(spare));
    join();
  } catch (const Error& error) {
    refusal = error.what();
  }
  EXPECT_TRUE(refusal.empty() || refusal.find("ulimit -n") != std::string::npos) << spare << " spare: " << refusal;
  return refusal.empty();
}

CONFORMANCE(API, AConnectorThatRunsOutOfDescriptorsNamesTheLimit, plentiful(local_processes)) {
  const Peer peer([](Side& other) {
    const std::string address = other.hear();
    std::int64_t spare = 0;
    while (!joins_with(spare, [&] { (void)connect(address, options(), patience); })) ASSERT_LT(++spare, 20);
    EXPECT_GT(spare, 0);
    other.signal();
  });
  Listener listener(fresh_address(), options());
  peer.tell(listener.address());
  while (!peer.readable(0ms)) {
    try {
      (void)listener.accept(moment);
    } catch (const Error& error) {
      must(error.status(), Status::timed_out);
    }
  }
}

CONFORMANCE(API, AListenerThatRunsOutOfDescriptorsNamesTheLimit, plentiful(local_processes)) {
  const Peer peer([](Side& other) {
    Listener listener(fresh_address(), options());
    other.tell(listener.address());
    std::int64_t spare = 0;
    while (!joins_with(spare, [&] { (void)listener.accept(patience); })) ASSERT_LT(++spare, 20);
    EXPECT_GT(spare, 0);
    other.signal();
  });
  const std::string address = peer.hear();
  while (!peer.readable(0ms)) {
    try {
      (void)connect(address, options(), 20 * moment);
    } catch (const Error& error) {
      must_be_among(error.status(), {Status::timed_out, Status::failed});
    }
  }
}

CONFORMANCE(API, AttachingWithNoDescriptorToSpareWorksOrNamesTheLimit, one_sided().on(local_processes)) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    Token token;
    must(endpoint.recv(Block::of(token), patience));
    (void)joins_with(0, [&] { must(endpoint.attach(token).write(0, "x", patience)); });
    other.signal();
  });
  const Area target(64);
  Endpoint endpoint = peer.accept();
  const Token token = endpoint.expose(target.buffer(), Access::write);
  must(endpoint.send(Block::of(token), patience));
  peer.await();
}

}  // namespace
}  // namespace hetcomm::conformance
