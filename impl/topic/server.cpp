#include "topic/server.hpp"

#include "endpoint/endpoint_state.hpp"
#include "os/real_time.hpp"
#include "os/release_thread.hpp"
#include "topic/addresses.hpp"

namespace hetcomm::detail::topic {
namespace {

using namespace std::chrono_literals;

// The high half of a key in the poller is a client's number, or zero for a listener. These are the low halves of a
// client's own requests, and its forwarder has the lower ones.
constexpr std::uint32_t receive_key = max_all_slots + 1, answer_key = max_all_slots + 2;

/// Past this many that have connected and are no subscribers, the oldest is dropped.
constexpr std::size_t most_strangers = 256;

constexpr const char* refusal = "a subscriber was turned away: ";

std::string name_of(const Peer& peer) {
  return "the subscriber " + (peer.pid != 0 ? "in process " + std::to_string(peer.pid) : "at " + peer.address);
}

std::uint64_t first_key_of(std::uint32_t client) { return std::uint64_t{client} << 32; }

void expect_ok(Status status) {
  if (status != Status::ok) throw Error(status, "the subscriber has gone");
}

}  // namespace

/// A subscriber that reads in place says nothing after its hello. Its endpoint then only shows its end.
struct Server::Client {
  Client(FrameRing& frames, std::uint32_t its_number, Endpoint connection)
      : ring(frames), number(its_number), endpoint(std::move(connection)) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() {
    endpoint.abort();
    (void)endpoint.close(0s);  // Only after this has it let go of the slots.
    forwarder.reset();
    if (link) ring.remove(*link);
    const UnawaitedReleases unawaited;  // A busy device must not hold up the library's thread.
    endpoint = {};
  }

  FrameRing& ring;
  const std::uint32_t number;
  bool is_group = false;
  bool has_said_hello = false;
  std::array<std::byte, Hello::wire_size> inbox{};
  std::array<std::byte, Terms::wire_size> terms{};
  Endpoint endpoint;
  Request receive, answer;
  std::shared_ptr<ReaderLink> link;
  std::unique_ptr<Forwarder> forwarder;
};

class Server::Job final : public Watch {
 public:
  using Watch::Watch;

 private:
  bool has_result() noexcept override { return false; }
};

Server::Server(std::shared_ptr<FrameRing> ring, std::span<const std::string> addresses, const PublisherOptions& options)
    : Source({.uses_endpoints = true, .is_real_time = options.realtime}),
      ring_(std::move(ring)),
      kind_(Hello::kind_of(options.memory)),
      datagram_rate_(options.datagram_rate),
      peer_timeout_(options.peer_timeout) {
  if (addresses.empty())
    throw Error(Status::invalid_argument, "a Publisher needs an address, such as \"shm://camera\"");
  for (const std::string& text : addresses) {
    const Address address(text);
    if (is_multicast(address)) {
      add_group(text, endpoint_options(address, options));
      addresses_.push_back(text);
    } else {
      Listener& listener = listeners_.emplace_back(text, endpoint_options(address, options));
      Internals::close_on_fork(listener);
      poller_.add(listener, listeners_.size() - 1);
      addresses_.push_back(listener.address());
    }
  }
  (void)poller_.fd();
}

Server::~Server() = default;

void Server::start() {
  auto thread = std::make_unique<LibraryThread>();
  if (traits().is_real_time) {
    os::fault_in_stack();
    LibraryThread::warm_up();
  }
  const Guard guard(*this);
  job_ = &thread->engine().add(std::make_unique<Job>(shared_from_this()));
  thread_ = std::move(thread);
}

Server::Client& Server::add_client(Endpoint endpoint) {
  const auto is_stranger = [](const auto& entry) { return !entry.second->link; };
  if (std::cmp_greater_equal(std::ranges::count_if(clients_, is_stranger), most_strangers))
    clients_.erase(std::ranges::find_if(clients_, is_stranger));
  do {
    ++last_number_;
  } while (last_number_ == 0 || clients_.contains(last_number_));
  auto client = std::make_shared<Client>(*ring_, last_number_, std::move(endpoint));
  client->receive = client->endpoint.prepare_recv(client->inbox);
  poller_.add(client->receive, first_key_of(client->number) + receive_key);
  expect_ok(client->receive.start());
  return *clients_.emplace(last_number_, std::move(client)).first->second;
}

void Server::add_group(const std::string& address, const Options& options) {
  Client& client = add_client(connect(address, options, peer_timeout_));
  client.is_group = client.has_said_hello = true;
  if (admit(client, {.keep = Keep::newest}).verdict != Terms::Verdict::copied) {
    throw Error(Status::invalid_argument, "there are too few spare slots for " + address + "; raise max_subscribers");
  }
}

void Server::accept(Listener& listener) try {
  if (std::optional<Endpoint> endpoint = listener.try_accept()) add_client(std::move(*endpoint));
} catch (const Error& error) {
  ring_->explain(refusal + std::string(error.what()));
}

bool Server::reads_in_place(const Client& client, const Hello& hello) const {
  EndpointState& state = Internals::state(client.endpoint);
  if (const Guard guard(state); state.control() == nullptr || hello.in_place != kind_) return false;
  return ring_->slots().is_host_memory() || ring_->is_exported() || state.peer().pid == ::getpid();
}

Terms Server::admit(Client& client, const Hello& hello) {
  const Keep keep = hello.keep == Keep::newest ? Keep::newest : Keep::all;
  Terms terms = ring_->terms_for(keep);
  auto link = std::make_shared<ReaderLink>();
  link->keep = keep;
  link->is_waited_for = terms.is_waited_for != 0;
  link->max_held = terms.max_held;
  link->is_group = client.is_group;
  link->is_paced = client.endpoint.capabilities().delivery != Delivery::reliable;
  link->subscribers = client.is_group ? 0 : 1;
  link->name = client.is_group ? "a multicast group" : name_of(client.endpoint.peer());
  os::Fd page;
  std::tie(link->memory, page) = os::SharedMemory::create_sparse(ReaderPage::size_for(terms.max_held));
  os::SharedMemory::fault_in(link->memory->bytes());
  if (reads_in_place(client, hello)) {
    terms.verdict = Terms::Verdict::in_place;
    EndpointState& state = Internals::state(client.endpoint);
    const Guard guard(state);
    if (state.control() == nullptr) expect_ok(Status::disconnected);
    link->socket = WakeSocket(state.control()->open_stream());
    std::vector files{ring_->directory_file(), page.get()};
    if (ring_->slots().is_host_memory()) files.push_back(ring_->slots().file());
    if (os::send_with_files(link->socket.fd(), std::array<std::byte, 1>{}, files) != 1) os::throw_error("share slots");
  } else {
    link->poller = &poller_;
  }
  if (!ring_->admit(link, hello.from_last != 0, terms)) return terms;
  client.link = link;
  if (link->poller == nullptr) return terms;
  const Forwarder::Context context{*ring_, *link, client.endpoint, poller_, first_key_of(client.number), terms};
  client.forwarder = !link->is_paced
                         ? forward_as_messages(context)
                         : forward_as_datagrams(context, datagram_rate_,
                                                client.is_group ? std::optional(peer_timeout_) : std::nullopt);
  return terms;
}

void Server::handle(Client& client, std::uint32_t what, const Result& result) {
  // Anybody may send anything to a group's socket.
  if (!client.is_group || result.status != Status::truncated) expect_ok(result.status);
  if (what == answer_key) return;
  if (what != receive_key) return client.forwarder->note_sent(what);
  const std::span<const std::byte> bytes = std::span(client.inbox).first(result ? result.bytes : 0);
  if (client.forwarder) {
    client.forwarder->hear(bytes, result.note);
  } else if (!std::exchange(client.has_said_hello, true)) {
    const std::optional<Hello> hello = decode_tagged<Hello>(bytes);
    if (!hello) expect_ok(Status::failed);
    try {
      client.terms = encode(admit(client, *hello));
    } catch (const Error& error) {
      ring_->explain(refusal + std::string(error.what()));
      if (client.link) ring_->remove(*std::exchange(client.link, nullptr));
      client.terms = encode(Terms{.verdict = Terms::Verdict::failure});
    }
    client.answer = client.endpoint.prepare_send(client.terms);
    poller_.add(client.answer, first_key_of(client.number) + answer_key);
    expect_ok(client.answer.start());
  } else {
    (void)client.answer.start();  // A refusal may have been lost. If it is still on its way, this is `busy`.
  }
  expect_ok(client.receive.start());
}

bool Server::poll() noexcept {
  if (is_stopped_) return false;
  std::array<Poller::Event, 64> room;
  const std::span events = std::span(room).first(poller_.wait(room, 0s));
  // Whatever goes wrong with one subscriber ends that one alone.
  for (const auto& [key, result] : events) {
    const auto number = static_cast<std::uint32_t>(key >> 32);
    const auto what = static_cast<std::uint32_t>(key);
    try {
      if (number == 0) {
        accept(listeners_[what]);
      } else if (const auto client = clients_.find(number); client != clients_.end()) {
        handle(*client->second, what, result);
      }
    } catch (const std::exception&) {
      clients_.erase(number);
    }
  }
  bool moved = !events.empty();
  const os::Time now = os::Clock::now();
  std::erase_if(clients_, [&](const auto& entry) {
    try {
      moved |= entry.second->forwarder && entry.second->forwarder->advance(now);
      return false;
    } catch (const std::exception&) {
      return true;
    }
  });
  return moved;
}

bool Server::arm(os::PollSet& set) noexcept {
  if (is_stopped_) return true;
  set.watch(poller_.fd(), POLLIN);
  return std::ranges::all_of(
      clients_, [&](const auto& entry) { return !entry.second->forwarder || entry.second->forwarder->arm(set); });
}

bool Server::is_drained() const noexcept {
  return std::ranges::all_of(
      clients_, [](const auto& entry) { return !entry.second->forwarder || entry.second->forwarder->is_done(); });
}

void Server::note_cut(const Client& client, Status status) noexcept try {
  if (outcome_ != Status::ok) return;
  outcome_ = status;
  ring_->explain("the Publisher ended before " + client.link->name + " had taken its frames; give `close` more time");
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the status says it too.
}

Status Server::stop(Timeout timeout, bool aborts) noexcept {
  const os::Time deadline = os::deadline_after(timeout);
  std::unique_ptr<LibraryThread> thread;  // Its end may wait for the thread, which may be waiting for the lock.
  const Guard guard(*this);
  listeners_.clear();
  poller_.wake();  // A forwarder that has no room does not await the end.
  if (!aborts) wait_until(*this, timeout, [this] { return is_stopped_ || is_drained(); });
  is_stopped_ = true;
  if (job_ != nullptr) std::exchange(job_, nullptr)->retire();
  thread = std::move(thread_);
  // Each stays listed until its endpoint has closed, so that another thread can abort that, or wait for it too.
  while (!clients_.empty()) {
    const std::shared_ptr<Client> client = clients_.begin()->second;
    Status status = aborts ? Status::cancelled : Status::timed_out;
    if (aborts) {
      client->endpoint.abort();
    } else if (!client->forwarder || client->forwarder->is_done()) {
      unlocked([&] { status = client->endpoint.close(os::time_left(deadline)); });
    }
    if (client->forwarder && (status == Status::timed_out || status == Status::cancelled)) note_cut(*client, status);
    clients_.erase(client->number);
  }
  return outcome_;
}

}  // namespace hetcomm::detail::topic
