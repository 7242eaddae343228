// hetcomm.Endpoint.

#include "fast_method.hpp"
#include "objects.hpp"
#include "options.hpp"

namespace hetcomm::python {
namespace {

using namespace py::literals;
using Shared = std::shared_ptr<PyEndpoint>;

/// A blocking call for up to this many bytes has no progress to lose when it times out.
constexpr std::size_t short_message = 4096;

bool is_repeatable(const PyEndpoint& self, std::size_t size) { return size <= short_message && self.keeps_boundaries; }

std::uint32_t note_of(py::handle note) {
  if (note.is_none()) return 0;
  const Py_ssize_t value = PyNumber_AsSsize_t(note.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
  if (!std::in_range<std::uint32_t>(value))
    throw Error(Status::invalid_argument, "a note is a number from 0 to 2**32 - 1");
  return static_cast<std::uint32_t>(value);
}

py::object send(PyEndpoint& self, py::handle data, py::handle timeout, py::handle given_note) {
  const Message message(data, Use::read);
  const Deadline deadline(timeout);
  const std::uint32_t note = note_of(given_note);
  const auto block = [&](Timeout time) { return self.endpoint.send(message.blocks(), time, note); };
  const auto prepare = [&] { return self.endpoint.prepare_send(message.blocks()); };
  const Result result =
      is_repeatable(self, message.size())
          ? in_slices(deadline, block)
          : run_interruptibly(self.endpoint, Transfer::send, message.size(), note, deadline, prepare, block);
  if (result.status == Status::closed) self.has_told_of_loss = true;
  return py::int_(self.checked(result).bytes);
}

std::unique_lock<std::timed_mutex> take_turn_to_receive(PyEndpoint& self, const Deadline& deadline) {
  std::unique_lock turn(self.receiving, std::try_to_lock);
  if (!turn) {
    const auto lock = [&](Timeout time) { return turn.try_lock_for(time.duration()) ? Status::ok : Status::timed_out; };
    std::ignore = self.checked({in_slices(deadline, lock)});
  }
  return turn;
}

Result receive_into(PyEndpoint& self, py::handle target, py::handle timeout) {
  const Message message(target, Use::write);
  const Deadline deadline(timeout);
  const auto turn = take_turn_to_receive(self, deadline);
  if (!self.kept.is_empty()) [[unlikely]] {
    KeptMessage kept = self.kept.take();
    const std::size_t copied = copy_message(target, Use::write, Block(kept.bytes).bytes());
    if (copied == kept.bytes.size()) return kept.result;
    if (self.keeps_boundaries) raise({Status::truncated, kept.result.route, kept.result.note, kept.result.bytes}, "");
    self.kept.put_back({kept.bytes.substr(copied), {.bytes = kept.bytes.size() - copied}});
    return {.route = kept.result.route, .bytes = copied};
  }
  const auto block = [&](Timeout time) { return self.endpoint.recv(message.blocks(), time); };
  const auto prepare = [&] { return self.endpoint.prepare_recv(message.blocks()); };
  const Result result = self.checked(
      is_repeatable(self, message.size())
          ? in_slices(deadline, block)
          : run_interruptibly(self.endpoint, Transfer::receive, message.size(), 0, deadline, prepare, block));
  self.kept.run_handlers([&] {
    std::string bytes(result.bytes, '\0');
    copy_message(target, Use::read, Block(bytes).bytes());
    return KeptMessage{std::move(bytes), result};
  });
  return result;
}

py::object recv_into(PyEndpoint& self, py::handle target, py::handle timeout) {
  return py::int_(receive_into(self, target, timeout).bytes);
}

py::bytes joined(std::span<const std::byte> head, std::span<const std::byte> rest) {
  py::bytes bytes = unfilled_bytes(head.size() + rest.size());
  std::ranges::copy(rest, std::ranges::copy(head, reinterpret_cast<std::byte*>(PyBytes_AS_STRING(bytes.ptr()))).out);
  return bytes;
}

/// A peek tells what to allocate, so that a long message is copied once. If the sender takes that message back, the
/// next may be of any other length.
std::pair<py::bytes, Result> receive_any_length(PyEndpoint& self, const Deadline& deadline) {
  std::array<std::byte, short_message> room;
  std::vector<std::byte> rest;
  bool is_long = false;
  const Result first = self.checked(in_slices(deadline, [&](Timeout time) {
    const Result next = self.endpoint.peek(time);
    is_long = next.bytes > room.size();
    if (!next || is_long) return next;
    return self.endpoint.recv_whole(room, rest, time);
  }));
  if (!is_long) return {joined(std::span(room).first(first.bytes - rest.size()), rest), first};

  const py::bytes bytes = unfilled_bytes(first.bytes);
  const Block head(PyBytes_AS_STRING(bytes.ptr()), first.bytes);
  const auto block = [&](Timeout time) { return self.endpoint.recv_whole(head, rest, time); };
  const auto prepare = [&] { return self.endpoint.prepare_recv_whole(head, rest); };
  const Result got =
      self.checked(run_interruptibly(self.endpoint, Transfer::receive, head.size(), 0, deadline, prepare, block));
  return {got.bytes == first.bytes ? bytes : joined(head.first(got.bytes).bytes(), rest), got};
}

std::pair<py::bytes, std::uint32_t> receive_bytes(PyEndpoint& self, py::handle timeout) {
  const Deadline deadline(timeout);
  const auto turn = take_turn_to_receive(self, deadline);
  if (!self.kept.is_empty()) [[unlikely]] {
    const KeptMessage kept = self.kept.take();
    return {py::bytes(kept.bytes), kept.result.note};
  }
  std::pair<py::bytes, Result> got = receive_any_length(self, deadline);
  self.kept.run_handlers([&] { return KeptMessage{got.first, got.second}; });
  return {std::move(got.first), got.second.note};
}

py::object recv(PyEndpoint& self, py::handle timeout) { return receive_bytes(self, timeout).first; }

Token token_of(py::handle bytes) {
  const OwnedBlock memory = borrow(bytes, Use::read);
  const std::span<const std::byte> given = memory.block.bytes();
  Token token;
  if (given.size() != token.bytes.size())
    throw Error(Status::invalid_argument, "a token is the 64 bytes that expose gave");
  std::ranges::copy(given, token.bytes.begin());
  return token;
}

py::bytes expose(PyEndpoint& self, const PyBuffer& buffer, py::handle access) {
  const Access rights = access_of(access);
  const Token token = without_gil([&] { return self.endpoint.expose(buffer.buffer, rights); });
  self.exposed[token.bytes] = buffer.memory().owner;
  return {reinterpret_cast<const char*>(token.bytes.data()), token.bytes.size()};
}

void withdraw(PyEndpoint& self, py::handle bytes) {
  const Token token = token_of(bytes);
  without_gil([&] { self.endpoint.withdraw(token); });
  std::ignore = self.exposed.extract(token.bytes);  // Freeing may run Python code, so the map must be whole first.
}

/// Once the endpoint has ended, the peer reaches nothing.
void forget_memory(PyEndpoint& self) {
  std::ignore = std::pair(std::exchange(self.listed, {}), std::exchange(self.exposed, {}));
}

/// pybind11 gives a null pointer for None.
PyEndpoint& present(const Shared& self) {
  if (!self) throw py::type_error("an Endpoint is required");
  return *self;
}

Status close_quietly(const Shared& self, Timeout timeout) {
  const Status status = close_interruptibly(std::shared_ptr<Endpoint>(self, &present(self).endpoint), timeout);
  forget_memory(*self);
  return status;
}

void close(const Shared& self, Timeout timeout) {
  const Status status = close_quietly(self, timeout);
  self->has_told_of_loss = true;
  if (status != Status::ok) raise({status}, self->endpoint.reason());
}

void leave(PyEndpoint& self, bool is_unwinding) {
  const auto shared = py::cast(&self).cast<Shared>();
  if (is_unwinding || self.has_told_of_loss) {
    std::ignore = close_quietly(shared, std::chrono::seconds(1));
  } else {
    close(shared, forever);
  }
}

template <Use use, Request (Endpoint::*prepare)(const LastingBlocks&)>
PyRequest prepare_message(const Shared& self, py::handle memory) {
  const std::shared_ptr<const Message> message = lasting_message(memory, use);
  Endpoint& endpoint = present(self).endpoint;
  return {self, message, without_gil([&] { return (endpoint.*prepare)(message->blocks()); })};
}

/// For hetcomm.aio: where a request receives a message of any length.
struct Room {
  std::vector<std::byte> bytes;
};

void define_room(py::module_& module) {
  py::class_<Room, std::shared_ptr<Room>>(module, "Room", py::is_final(), "Holds one message, of any length.")
      .def(py::init<>(), "An empty one.")
      .def(
          "prepare_recv",
          [](const std::shared_ptr<Room>& self, const Shared& owner) {
            Endpoint& endpoint = present(owner).endpoint;
            return PyRequest(owner, self, without_gil([&] { return endpoint.prepare_recv_whole({}, self->bytes); }));
          },
          "endpoint"_a, "A Request for a receive into it.")
      .def(
          "take", [](Room& self) { return joined(std::exchange(self.bytes, {}), {}); },
          "Hands over the message, once that request has ended.");
}

constexpr std::array send_names{"data", "timeout", "note"};
constexpr std::array recv_names{"timeout"};
constexpr std::array recv_into_names{"buffer", "timeout"};

using Definition = py::class_<PyEndpoint, Shared>;

void define_messages(Definition& endpoint) {
  define_fast_method<send, send_names, 1>(
      endpoint, "send",
      "send($self, /, data, timeout=None, note=0)\n--\n\n"
      "Sends bytes, an array, a tensor or a Block, or a list of them, as one message. Returns its length.\n"
      "After a timeout, the peer never sees it.");
  define_fast_method<recv, recv_names, 0>(
      endpoint, "recv",
      "recv($self, /, timeout=None)\n--\n\n"
      "The next message, of whatever length. After the last, it raises ClosedError or DisconnectedError.");
  define_fast_method<recv_into, recv_into_names, 1>(
      endpoint, "recv_into",
      "recv_into($self, /, buffer, timeout=None)\n--\n\n"
      "Receives the next message into an array, a tensor or a Block, or a list of them. Returns its length.\n"
      "If it does not fit, its start is there, and this raises TruncatedError.");
  endpoint.def("recvmsg", receive_bytes, "timeout"_a = py::none(), "As recv, but gives the message and its note.")
      .def(
          "recvmsg_into",
          [](PyEndpoint& self, py::handle buffer, py::handle timeout) {
            return value_of(receive_into(self, buffer, timeout));
          },
          "buffer"_a, "timeout"_a = py::none(), "As recv_into, but gives the whole Result.")
      .def(
          "peek",
          [](PyEndpoint& self, py::handle timeout) {
            if (!self.kept.is_empty()) return value_of(self.kept.front().result);
            return value_of(
                self.checked(in_slices(Deadline(timeout), [&](Timeout time) { return self.endpoint.peek(time); })));
          },
          "timeout"_a = py::none(), "Waits for the next message, and tells its size and note. It stays.")
      .def("prepare_send", prepare_message<Use::read, &Endpoint::prepare_send>, "data"_a, "A Request for a send.")
      .def("prepare_recv", prepare_message<Use::write, &Endpoint::prepare_recv>, "buffer"_a, "A Request for a receive.")
      .def(
          "prepare_peek", [](const Shared& self) { return PyRequest(self, {}, present(self).endpoint.prepare_peek()); },
          "A Request for a peek.");
}

void define_access(Definition& endpoint) {
  endpoint
      .def("expose", expose, "buffer"_a, "access"_a,
           "Lets the peer 'read', 'write' or 'read_write' a Buffer. Returns a token to send to it.")
      .def("withdraw", withdraw, "token"_a, "Ends an exposure.")
      .def(
          "attach",
          [](const Shared& self, py::handle token) {
            return PyRemote{self, present(self).endpoint.attach(token_of(token))};
          },
          "token"_a, "The Remote for a token that the peer made on this connection.")
      .def(
          "remote",
          [](const Shared& self, std::size_t index) { return PyRemote{self, present(self).endpoint.remote(index)}; },
          "index"_a, "The Remote for one of the buffers in the peer's options.")
      .def(
          "flush",
          [](PyEndpoint& self, py::handle timeout) {
            std::ignore =
                self.checked({in_slices(Deadline(timeout), [&](Timeout time) { return self.endpoint.flush(time); })});
          },
          "timeout"_a = py::none(), "Waits until all earlier one-sided operations have taken effect at the target.");
}

}  // namespace

Shared PyEndpoint::make(Endpoint endpoint, std::vector<Owner> listed) {
  struct Both {
    std::optional<PyEndpoint> python;
    Endpoint endpoint;  // Last, so that it closes first.
  };
  const std::shared_ptr<Both> both = share(new Both{{}, std::move(endpoint)});
  return {both, &both->python.emplace(both->endpoint, std::move(listed))};
}

void define_endpoint(py::module_& module) {
  Definition endpoint(module, "Endpoint", py::is_final(), py::custom_type_setup(forbid_new),
                      "One side of a connection, from connect or Listener.accept. Any threads may use it at once.");
  define_messages(endpoint);
  define_access(endpoint);
  define_room(module);
  define_context(endpoint, leave);
  endpoint
      .def(
          "close", [](const Shared& self, py::handle timeout) { close(self, timeout_of(timeout)); },
          "timeout"_a = py::none(),
          "Drains, and tells the peer. It always closes, and raises if something may be lost.")
      .def(
          "abort",
          [](PyEndpoint& self) {
            without_gil([&] { self.endpoint.abort(); });
            self.has_told_of_loss = true;
          },
          "Ends it now: waits raise CancelledError, and the peer's raise DisconnectedError.")
      .def(
          "capabilities", [](const PyEndpoint& self) { return value_of(self.endpoint.capabilities()); },
          "The transport in use, and its features.")
      .def(
          "peer", [](const PyEndpoint& self) { return value_of(self.endpoint.peer()); }, "Who is at the other end.")
      .def(
          "stats", [](const PyEndpoint& self) { return value_of(without_gil([&] { return self.endpoint.stats(); })); },
          "Counts of its messages. It still answers after the end.")
      .def(
          "reason", [](const PyEndpoint& self) { return without_gil([&] { return self.endpoint.reason(); }); },
          "Why it ended, or else why a call on it last failed.");
}

}  // namespace hetcomm::python
