// Each thing that one side of a topic reads of the other: terms, frames as messages and in datagrams, the directory,
// hellos, and a reader's page. A sample always lies inside its slot and comes in order, and an honest subscriber gets
// every frame whatever another does.
#include <thread>

#include "tests/fuzz/input.hpp"
#include "topic/server.hpp"
#include "topic/subscription.hpp"

namespace hetcomm::detail::topic {
namespace {

using namespace std::chrono_literals;
constexpr Timeout patience = 20s, at_once = 0s;
constexpr std::size_t most_size = 2000;

constexpr const char* own_address = "thread://fuzz";

Keep any_keep(fuzz::Input& input) { return input.value<std::uint8_t>() % 2 == 0 ? Keep::all : Keep::newest; }

/// A record, changed in a few places, and perhaps cut short or with more behind it.
std::vector<std::byte> garbled(std::span<const std::byte> record, std::size_t payload, fuzz::Input& input) {
  std::vector<std::byte> bytes(record.begin(), record.end());
  bytes.resize(bytes.size() + payload, std::byte{1});
  const auto choice = input.value<std::uint8_t>();
  for (int count = choice % 4; count != 0; --count)
    bytes[input.value<std::uint8_t>() % record.size()] ^= input.value<std::byte>();
  if (choice >= 224) bytes.resize(input.value<std::uint16_t>() % (most_size + 100));
  return bytes;
}

Terms small_terms(fuzz::Input& input) {
  const std::uint32_t slots = 1 + input.value<std::uint8_t>() % 4;
  return {.size = 1 + input.value<std::uint16_t>() % most_size, .slots = slots, .all_slots = slots, .max_held = 2};
}

/// Reads every byte of each sample, until a take fails.
void take_all(auto& subscriber, Timeout timeout, std::size_t size) {
  std::optional<std::uint64_t> last;
  for (int count = 0; count < 100; ++count) {
    const Sample sample = subscriber.take(timeout);
    if (!sample) return fuzz::check(sample.status() != Status::timed_out || timeout == at_once);
    std::vector<std::byte> bytes(sample.block().size());
    fuzz::check(bytes.size() <= size && copy(bytes, sample.block()) == Status::ok);
    fuzz::check(!last || sample.sequence() > *last);
    last = sample.sequence();
  }
}

void hear_terms_and_messages(fuzz::Input& input) {
  const SubscriberOptions options{.keep = any_keep(input), .max_size = most_size};
  std::vector<std::vector<std::byte>> messages{garbled(encode(small_terms(input)), 0, input)};
  // A subscriber would wait for the next publisher.
  if (const auto terms = decode_tagged<Terms>(messages[0]); terms && terms->verdict == Terms::Verdict::ended) return;
  for (std::uint64_t sequence = 0; sequence < 30 && !input.empty(); ++sequence)
    messages.push_back(garbled(std::as_bytes(std::span(&sequence, 1)), input.value<std::uint8_t>(), input));

  Listener listener(own_address, {.is_for_topic = true});
  const std::jthread publisher([&] {
    Endpoint endpoint = listener.accept(patience);
    std::array<std::byte, Hello::wire_size> hello{};
    (void)endpoint.recv(hello, patience);
    for (const std::vector<std::byte>& message : messages) (void)endpoint.send(message, patience);
  });
  try {
    Subscriber subscriber(own_address, options, patience);
    take_all(subscriber, patience, most_size);
  } catch (const Error& error) {
    fuzz::check(error.status() != Status::timed_out);
  }
}

/// Both ends of a connection, the listener's first.
std::pair<Endpoint, Endpoint> connected_pair() {
  Listener listener(own_address);
  Connector connector(own_address, {}, patience);
  std::optional<Endpoint> accepted;
  std::optional<Endpoint> connected;
  while (!accepted || !connected) {
    if (!accepted) accepted = listener.try_accept();
    if (!connected) connected = connector.try_connect();
  }
  return {std::move(*accepted), std::move(*connected)};
}

void hear_datagrams(fuzz::Input& input) {
  auto [publisher, endpoint] = connected_pair();
  const Terms terms = small_terms(input);
  const auto subscription = read_datagrams(std::move(endpoint), terms, {.keep = any_keep(input)});
  Piece piece{.stride = 128};
  for (int count = 0; count < 60 && !input.empty(); ++count) {
    const auto choice = input.value<std::uint8_t>();
    if (std::uint64_t{++piece.index} * piece.stride >= piece.length)
      piece = {
          .sequence = piece.sequence + 1, .length = input.value<std::uint16_t>() % (terms.size + 1), .stride = 128};
    const std::size_t payload = std::min<std::uint64_t>(piece.stride, piece.length - piece.index * piece.stride);
    (void)publisher.send(choice >= 240 ? garbled(encode(terms), 0, input) : garbled(encode(piece), payload, input),
                         at_once);
    if (choice % 2 == 0) take_all(*subscription, at_once, terms.size);
  }
  publisher.abort();
  take_all(*subscription, patience, terms.size);
  subscription->close();
}

/// A Publisher, with its ring in reach.
struct OpenPublisher {
  explicit OpenPublisher(const std::string& address)
      : server(std::make_shared<Server>(ring, std::span(&address, 1), options)) {
    server->start();
  }
  OpenPublisher(const OpenPublisher&) = delete;
  OpenPublisher& operator=(const OpenPublisher&) = delete;
  ~OpenPublisher() {
    ring->end(Status::disconnected);
    server->stop(at_once, true);
  }

  /// A frame that holds its own number, which must arrive.
  void publish_to(Subscriber& honest) {
    Loan loan = ring->loan(patience);
    fuzz::check(loan && copy(loan.block().first(sizeof published), Block::of(published)) == Status::ok);
    fuzz::check(ring->publish(loan, sizeof published, 0).ok());
    const Sample sample = honest.take(patience);
    std::uint64_t held = 0;
    fuzz::check(sample && copy(Block::of(held), sample.block()) == Status::ok && held == published++);
  }

  PublisherOptions options{.size = 100, .slots = 2, .when_full = WhenFull::skip, .max_subscribers = 8, .max_held = 2};
  std::shared_ptr<FrameRing> ring = std::make_shared<FrameRing>(options);
  std::shared_ptr<Server> server;
  std::uint64_t published = 0;
};

void scribble(std::span<std::byte> bytes, fuzz::Input& input) {
  // Another thread may be reading them.
  std::atomic_ref word(
      reinterpret_cast<std::uint32_t*>(bytes.data())[input.value<std::uint8_t>() % (bytes.size() / 4)]);
  word ^= input.value<std::uint32_t>();
}

void hear_hellos(fuzz::Input& input) {
  // Only over datagrams does a forwarder read hellos too.
  OpenPublisher publisher(input.value<std::uint8_t>() >= 224 ? "udp://127.0.0.1:0" : own_address);
  const std::string& address = publisher.server->addresses().front();
  Subscriber honest(address, {}, patience);
  Endpoint stranger = connect(address, {.is_for_topic = true}, patience);
  for (int count = 0; count < 6 && !input.empty(); ++count) {
    const Hello hello{.in_place = input.value<std::uint8_t>() % 2 == 0 ? Hello::kind_of({}) : Hello::Kind()};
    (void)stranger.send(garbled(encode(hello), 0, input), at_once, input.value<std::uint32_t>());
    publisher.publish_to(honest);
  }
  stranger.abort();
}

void read_page(fuzz::Input& input) {
  OpenPublisher publisher(own_address);
  Subscriber honest(own_address, {}, patience);
  const auto link = std::make_shared<ReaderLink>();
  link->keep = any_keep(input);
  Terms terms = publisher.ring->terms_for(link->keep);
  link->max_held = terms.max_held;
  link->memory = os::SharedMemory::create(ReaderPage::size_for(terms.max_held));
  fuzz::check(publisher.ring->admit(link, false, terms));
  for (int count = 0; count < 40 && !input.empty(); ++count) {
    scribble(link->memory->bytes().first(ReaderPage::size_for(terms.max_held)), input);
    publisher.publish_to(honest);
  }
}

void read_directory(fuzz::Input& input) {
  OpenPublisher publisher(own_address);
  Subscriber honest(own_address, {}, patience);
  Subscriber misled(own_address, {.keep = any_keep(input)}, patience);
  for (int count = input.value<std::uint8_t>() % 8; count != 0; --count) publisher.publish_to(honest);
  const std::span directory(reinterpret_cast<std::byte*>(publisher.ring->directory().operator->()),
                            Directory::size_for(publisher.options.slots, 0));
  for (int count = 0; count < 6 && !input.empty(); ++count) {
    scribble(directory, input);
    take_all(misled, at_once, publisher.options.size);
  }
}

void run(fuzz::Input input) {
  static const auto* const kept_between_runs = new LibraryThread;
  (void)kept_between_runs->engine();
  constexpr std::array ways{hear_terms_and_messages, hear_datagrams, hear_hellos, read_page, read_directory};
  ways.at(input.value<std::uint8_t>() % ways.size())(input);
}

}  // namespace
}  // namespace hetcomm::detail::topic

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hetcomm::detail::topic::run({data, size});
  return 0;
}
