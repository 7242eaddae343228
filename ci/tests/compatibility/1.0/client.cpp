// A program written against hetcomm 1.0, which uses all of its API but <hetcomm/sycl.hpp>. Frozen: see ../README.md.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <source_location>
#include <string>
#include <vector>

#include <hetcomm/group.hpp>
#include <hetcomm/hetcomm.hpp>

#if __has_include(<CL/cl.h>)
#define CL_TARGET_OPENCL_VERSION 200
#include <hetcomm/opencl.hpp>

/// Only compiled.
bool use_opencl(cl_context context, cl_device_id device, void* shared) {
  const hetcomm::Buffer ours = hetcomm::allocate_opencl(context, 64, device);
  const hetcomm::OpenClPlace place = hetcomm::opencl_place(ours);
  const std::array buffers{hetcomm::allocate_opencl(place.context, 64), hetcomm::wrap_opencl(place.memory),
                           hetcomm::wrap_opencl(place.memory, place.device),
                           hetcomm::wrap_opencl_svm(context, shared, 64),
                           hetcomm::wrap_opencl_svm(context, shared, 64, device)};
  return buffers[0].size() > place.offset;
}
#endif

/// Only compiled and linked.
bool use_gpus(void* cuda, void* hip) {
  return hetcomm::wrap_cuda(cuda, 64).size() == hetcomm::wrap_hip(hip, 64).size() &&
         !hetcomm::list_devices("cuda").front().empty();
}

namespace {

using namespace std::chrono_literals;
using hetcomm::Access;
using hetcomm::Block;
using hetcomm::Buffer;
using hetcomm::Delivery;
using hetcomm::Endpoint;
using hetcomm::Feature;
using hetcomm::Request;
using hetcomm::Result;
using hetcomm::Route;
using hetcomm::Status;

constexpr hetcomm::Timeout patience = 60s;

void check(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::cerr << "the check on line " << where.line() << " failed\n";
  std::_Exit(1);
}

template <class Call>
Status refusal_of(const Call& call) {
  try {
    static_cast<void>(call());
  } catch (const hetcomm::Error& error) {
    const std::runtime_error& plain = error;
    check(*plain.what() != '\0');
    return error.status();
  }
  return Status::ok;
}

std::string own_name(const std::string& start) { return start + "-" + std::to_string(getpid()); }

struct Pair {
  Endpoint server, client;
};

Pair meet(const std::string& address, const hetcomm::Options& options = {}) {
  hetcomm::Listener first(address, options);
  hetcomm::Listener listener = std::move(first);
  auto client =
      std::async(std::launch::async, [&, at = listener.address()] { return hetcomm::connect(at, options, patience); });
  Endpoint server = listener.accept(patience);
  return {std::move(server), client.get()};
}

void send_and_receive(Endpoint& server, Endpoint& client) {
  std::string text(16, '.');
  check(client.send("hello", patience, 7).ok());
  const Result got = server.recv(text, hetcomm::forever);
  check(got && got.bytes == 5 && got.note == 7 && got.route != Route::none && text.starts_with("hello."));
  check(server.recv(text, 0s).status == Status::timed_out);

  const std::uint32_t header = 0x01020304;
  const std::vector<std::uint16_t> body{5, 6, 7};
  std::uint32_t header_in = 0;
  std::array<std::uint16_t, 2> body_in{};
  const std::vector<Block> parts{Block::of(header_in), body_in};
  check(client.send({Block::of(header), body}, patience).ok());
  const Result cut = server.recv(parts, patience);
  check(cut.status == Status::truncated && cut.bytes == 10 && header_in == header && body_in[1] == 6);

  check(server.send({}, patience).ok());
  const Result empty = client.recv({}, patience);
  check(empty && empty.bytes == 0);
  check(client.recv(Block::of(header), 0s).status == Status::invalid_argument);
}

void use_requests(Endpoint& server, Endpoint& client) {
  const Buffer inbox = Buffer::allocate(4096);
  const Buffer outbox = Buffer::allocate(4096);
  std::ranges::fill(outbox.bytes(), std::byte{9});
  Request receive = server.prepare_recv(inbox);
  Request send;
  send = client.prepare_send(outbox);

  check(receive.start(0) == Status::ok && receive.wait(0s).status == Status::timed_out);
  check(receive.start() == Status::busy);
  check(send.start_prefix(100, 3) == Status::ok && send.wait(patience));
  const std::array<Request*, 3> requests{nullptr, &send, &receive};
  const hetcomm::Ready ready = hetcomm::wait_any(requests, patience);
  check(ready.index == 2 && ready.result.bytes == 100 && ready.result.note == 3);
  check(inbox.bytes()[99] == std::byte{9} && inbox.bytes()[100] == std::byte{0});
  check(hetcomm::wait_any(requests, 0s).index == hetcomm::Ready::none);

  check(receive.start() == Status::ok && receive.cancel() && receive.wait(patience).status == Status::cancelled);

  check(receive.start() == Status::ok);
  const Block place = client.claim(outbox.block(0, 2048));
  std::ranges::fill(place.bytes(), std::byte{4});
  check(client.send(place, patience).ok());
  check(receive.wait(patience).bytes == 2048 && inbox.bytes()[2047] == std::byte{4});
}

/// The server has listed `table`.
void access_one_sidedly(Endpoint& server, Endpoint& client, const Buffer& table) {
  using hetcomm::AtomicOp;
  const hetcomm::Remote remote = client.remote(0);
  std::uint64_t word = 40;
  check(remote.size() == table.size() && remote.write(8, Block::of(word), patience));
  check(remote.atomic(8, AtomicOp::add(2), patience).previous == 40);
  check(remote.atomic(8, AtomicOp::swap(50), patience).previous == 42);
  check(remote.atomic(8, AtomicOp::compare_swap(50, 60), patience).previous == 50);
  check(remote.read(8, Block::of(word), patience) && word == 60);
  check(remote.read(table.size(), Block::of(word), patience).status == Status::invalid_argument);

  const AtomicOp failing{.kind = AtomicOp::Kind::compare_swap, .value = 1, .expected = 2};
  std::uint64_t copy = 0;
  std::array requests{remote.prepare_write(16, Block::of(word)), remote.prepare_atomic(16, failing),
                      remote.prepare_read(16, Block::of(copy))};
  for (Request& request : requests) check(request.start() == Status::ok && request.wait(patience));
  check(copy == 60 && client.flush(patience) == Status::ok);
  check(remote.direct().size() == (client.capabilities().has(Feature::direct_access) ? table.size() : 0));

  std::array<std::byte, 8> own{std::byte{1}};
  const hetcomm::Token token = server.expose(Buffer::wrap(own), Access::read);
  hetcomm::Token heard;
  check(server.send(Block::of(token), patience) && client.recv(heard.bytes, patience));
  hetcomm::Remote offered;
  offered = client.attach(heard);
  std::array<std::byte, 8> seen{};
  check(offered.read(0, seen, patience) && seen[0] == std::byte{1});
  check(offered.write(0, seen, patience).status == Status::invalid_argument);
  server.withdraw(token);
  check(server.send({}, patience) && client.recv({}, patience));
  check(offered.read(0, seen, patience).status == Status::invalid_argument);
}

void use_a_reliable_transport(const std::string& address, const std::string& transport) {
  const Buffer table = Buffer::allocate(4096);
  auto [server, client] = meet(address, {.buffers = {{.buffer = table, .access = Access::read_write}},
                                         .delivery = Delivery::reliable,
                                         .waiting = hetcomm::Waiting::adaptive,
                                         .progress = hetcomm::Progress::on_call,
                                         .depth = 16,
                                         .peer_timeout = 60s,
                                         .require = {Feature::one_sided, Feature::atomics},
                                         .secret = "open sesame",
                                         .any_user = false,
                                         .partial_receives = false});
  const hetcomm::Capabilities& can = client.capabilities();
  check(can.transport == transport && can.delivery == Delivery::reliable && can.max_message > (1ULL << 32));
  check(can.support(Feature::multicast) == hetcomm::Support::absent && !can.features.empty());
  send_and_receive(server, client);
  use_requests(server, client);
  access_one_sidedly(server, client, table);
  check(client.close(patience) == Status::ok && server.recv({}, patience).status == Status::closed);
}

void use_other_transports() {
  std::string text(8, '.');
  auto [server, client] = meet("udp://127.0.0.1:0", {.waiting = hetcomm::Waiting::sleep});
  check(client.capabilities().delivery == Delivery::unreliable);
  check(client.send("ping", patience) && server.recv(text, patience).bytes == 4);
  client.abort();
  check(server.recv(text, patience).status == Status::disconnected);

  auto [reader, writer] =
      meet("tcp+raw://127.0.0.1:0", {.progress = hetcomm::Progress::thread, .partial_receives = true});
  check(writer.send("x", patience) && reader.recv(text, patience).bytes == 1);

  check(Endpoint().send("nobody", 0s).status == Status::closed);
  check(refusal_of([] { return hetcomm::connect(own_name("shm://absent"), 1ms); }) == Status::timed_out);
  check(refusal_of([] { return hetcomm::Listener("no address"); }) == Status::invalid_argument);
}

void use_a_group() {
  const std::vector<std::string> addresses{own_name("shm://rank0"), own_name("shm://rank1")};
  const auto play = [&](std::size_t rank) {
    hetcomm::Group group(rank, addresses, {}, patience);
    check(group.rank() == rank && group.size() == 2);
    const hetcomm::GroupBuffer shared = group.allocate(64, patience);
    const auto mark = static_cast<std::uint8_t>(10 + rank);
    check(shared.remotes[1 - rank].write(0, Block::of(mark), patience) && group.barrier(patience) == Status::ok);
    check(std::to_integer<std::size_t>(shared.local.bytes()[0]) == 11 - rank);
    check(group.peer(1 - rank).send({}, patience) && group.peer(1 - rank).recv({}, patience));
  };
  auto other = std::async(std::launch::async, play, 1);
  play(0);
  other.get();
}

void use_memory() {
  const Buffer host = Buffer::allocate(4096, {.kind = "host", .device = 0, .match = ""});
  const Block whole = host;
  check(Buffer().size() == 0 && Block().size() == 0 && whole.first(8).size() == 8 && hetcomm::max_blocks >= 256);
  check(hetcomm::device_pointer(host.block(8, 8)) == host.bytes().data() + 8);
  check(refusal_of([&] { return host.block(4096, 1); }) == Status::invalid_argument);
  check(refusal_of([] { return Buffer::allocate(8, {"no-such-kind"}); }) == Status::unsupported);
  check(hetcomm::Blocks(whole).list().size() == 1);

  const std::string file = std::filesystem::temp_directory_path() / own_name("hetcomm-window");
  std::ofstream(file) << std::string(4096, 'w');
  const Buffer window = hetcomm::map_window(file, 0, 4096);
  const Buffer wide = hetcomm::map_window(file, 0, 4096, 8);
  std::remove(file.c_str());
  std::array<char, 4> letters{};
  check(window.bytes().empty() && hetcomm::copy(window.block(0, 2), Block("ab", 2)) == Status::ok);
  check(hetcomm::copy(Block(letters.data(), letters.size()), wide.block(0, 4)) == Status::ok);
  check(std::memcmp(letters.data(), "abww", 4) == 0);
}

template <class Enum>
std::string names_of(std::initializer_list<Enum> values) {
  std::string names;
  for (const Enum value : values) names.append(hetcomm::to_string(value)).append(" ");
  return names;
}

void use_names() {
  using hetcomm::Support;
  check(names_of({Status::ok, Status::timed_out, Status::truncated, Status::cancelled, Status::closed,
                  Status::disconnected, Status::busy, Status::unsupported, Status::invalid_argument, Status::failed}) ==
        "ok timed_out truncated cancelled closed disconnected busy unsupported invalid_argument failed ");
  check(names_of({Route::none, Route::direct, Route::buffered, Route::mapped, Route::in_place, Route::staged}) ==
        "none direct buffered mapped in_place staged ");
  check(names_of({Feature::reliable, Feature::unreliable, Feature::multicast, Feature::messages, Feature::notes,
                  Feature::peer_detection, Feature::zero_copy, Feature::one_sided, Feature::atomics,
                  Feature::direct_access, Feature::unstaged}) ==
        "reliable unreliable multicast messages notes peer_detection zero_copy one_sided atomics direct_access "
        "unstaged ");
  check(names_of({Delivery::natural, Delivery::reliable, Delivery::unreliable}) == "natural reliable unreliable ");
  check(names_of({Support::absent, Support::emulated, Support::native}) == "absent emulated native ");
  check(hetcomm::version().starts_with(std::to_string(HETCOMM_VERSION_MAJOR) + "." +
                                       std::to_string(HETCOMM_VERSION_MINOR) + "."));
  check(hetcomm::Error(Status::failed, "cause").status() == Status::failed);
  check(hetcomm::Timeout(-1s).duration() == 0ns && hetcomm::Timeout(std::chrono::hours::max()) == hetcomm::forever);

  const hetcomm::Options defaults;
  check(defaults.delivery == Delivery::natural && defaults.waiting != hetcomm::Waiting::spin && defaults.depth >= 128);
  check(hetcomm::ListedBuffer().access == Access::none && Access::write != Access::read_write);
}

}  // namespace

int main() {
  use_names();
  use_memory();
  use_a_reliable_transport("thread://client", "thread");
  use_a_reliable_transport(own_name("shm://client"), "shm");
  use_a_reliable_transport("tcp://127.0.0.1:0", "tcp");
  use_a_reliable_transport("auto://127.0.0.1:0", "shm");
  use_other_transports();
  use_a_group();
}
