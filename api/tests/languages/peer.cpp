// peer ROLE ADDRESS, in C++. languages_test.py describes the roles.
#include <iostream>
#include <map>
#include <numeric>
#include <source_location>
#include <thread>

#include <hetcomm/topic.hpp>

namespace {

using namespace hetcomm;

constexpr std::chrono::seconds patience(60);

template <class Condition>
void check(const Condition& holds, std::source_location where = std::source_location::current()) {
  if (!holds) throw std::runtime_error("peer.cpp failed at line " + std::to_string(where.line()));
}

template <class T>
std::vector<T> counting(std::size_t count, T first) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

void server(const char* address) {
  Listener listener(address);
  std::cout << listener.address() << '\n' << std::flush;
  Endpoint client = listener.accept(patience);
  std::vector<double> matrix(12);
  check(client.recv(matrix, patience).note == 7);
  for (double& cell : matrix) cell *= 2;
  check(client.send(matrix, patience, 8));
  std::vector<std::int32_t> many(1 << 18);
  check(client.recv(many, patience) && many == counting(many.size(), 0));

  const Buffer words = Buffer::allocate(32);
  const Token token = client.expose(words, Access::read_write);
  check(client.send(Block::of(token), patience));
  check(client.recv({}, patience).status == Status::closed);
  const std::array<std::int64_t, 4> expected{0, 15, 6, 0};
  check(std::ranges::equal(words.bytes(), Block(expected).bytes()));
}

void client(const char* address) {
  Endpoint server = connect(address, patience);
  std::vector<double> matrix = counting(12, 1.0);
  check(server.send(matrix, patience, 7));
  check(server.recv(matrix, patience).note == 8);
  check(std::ranges::equal(matrix, counting(12, 1.0), {}, [](double cell) { return cell / 2; }));
  check(server.send(counting(1 << 18, 0), patience));

  Token token;
  check(server.recv(Block::of(token), patience));
  const Remote words = server.attach(token);
  std::array<std::int64_t, 2> pair{5, 6};
  check(words.write(8, pair, patience));
  check(words.atomic(8, AtomicOp::add(10), patience).previous == 5);
  check(words.read(8, pair, patience) && pair[0] == 15 && pair[1] == 6);
  check(server.close(patience) == Status::ok);
}

void publisher(const char* address) {
  Publisher topic(address, {.size = 4000});
  std::cout << topic.address() << '\n' << std::flush;
  while (topic.subscribers() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  for (std::uint32_t value = 100; value < 105; ++value) {
    Loan frame = topic.loan(patience);
    check(copy(frame.block(), std::vector(1000, value)) == Status::ok);
    check(topic.publish(std::move(frame), 4000, value));
  }
  check(topic.close(patience) == Status::ok);
}

void subscriber(const char* address) {
  Subscriber topic(address, patience);
  for (std::uint32_t value = 100; value < 105; ++value) {
    const Sample frame = topic.take(patience);
    const std::vector expected(1000, value);
    check(frame.note() == value && frame.sequence() == value - 100);
    check(std::ranges::equal(frame.bytes(), Block(expected).bytes()));
  }
  check(topic.take(patience).status() == Status::closed);
}

}  // namespace

int main(int argc, char** argv) {
  check(argc == 3);
  const std::map<std::string, void (*)(const char*)> roles{
      {"server", server}, {"client", client}, {"publisher", publisher}, {"subscriber", subscriber}};
  roles.at(argv[1])(argv[2]);
}
