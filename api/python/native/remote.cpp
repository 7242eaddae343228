// hetcomm.Remote.
#include <pybind11/stl.h>

#include <variant>

#include "module.hpp"
#include "objects.hpp"

namespace hetcomm::python {
namespace {

using namespace py::literals;

/// A negative one is taken in two's complement.
using Word = std::variant<std::uint64_t, std::int64_t>;

std::uint64_t bits_of(Word word) {
  return std::visit([](auto value) { return static_cast<std::uint64_t>(value); }, word);
}

/// An access that has timed out may have taken effect, so it is never repeated. One to mapped memory does not wait.
template <class Prepare, class Blocking>
Result access(const PyRemote& self, py::handle timeout, Prepare prepare, Blocking block) {
  const Deadline deadline(timeout);
  if (!self.remote.direct().empty()) return self.owner->checked(without_gil([&] { return block(deadline.left()); }));
  return self.owner->checked(run_interruptibly(self.owner->endpoint, Transfer::access, 0, 0, deadline, prepare, block));
}

/// A write that is given up goes on from a copy, except from a Buffer. So host memory is named without its Buffer.
std::vector<Block> as_plain_memory(const Blocks& blocks) {
  std::vector<Block> list;
  for (const Block& block : blocks.list()) list.push_back(block.bytes().empty() ? block : Block(block.bytes()));
  return list;
}

void write(const PyRemote& self, std::uint64_t at, py::handle data, py::handle timeout) {
  const Message message(data, Use::read);
  std::ignore = access(
      self, timeout, [&] { return self.remote.prepare_write(at, as_plain_memory(message.blocks())); },
      [&](Timeout time) { return self.remote.write(at, message.blocks(), time); });
}

void read_blocks(const PyRemote& self, std::uint64_t at, const Blocks& blocks, py::handle timeout) {
  std::ignore = access(
      self, timeout, [&] { return self.remote.prepare_read(at, blocks); },
      [&](Timeout time) { return self.remote.read(at, blocks, time); });
}

py::bytes read(const PyRemote& self, std::uint64_t at, std::uint64_t size, py::handle timeout) {
  if (size > self.remote.size()) throw Error(Status::invalid_argument, "the access reaches outside the peer's buffer");
  py::bytes bytes = unfilled_bytes(size);
  read_blocks(self, at, Block(PyBytes_AS_STRING(bytes.ptr()), size), timeout);
  return bytes;
}

std::uint64_t atomic(const PyRemote& self, std::uint64_t at, AtomicOp op, py::handle timeout) {
  return access(
             self, timeout, [&] { return self.remote.prepare_atomic(at, op); },
             [&](Timeout time) { return self.remote.atomic(at, op, time); })
      .previous;
}

template <Use use, Request (Remote::*prepare)(std::uint64_t, const LastingBlocks&) const>
PyRequest prepare_message(const PyRemote& self, std::uint64_t at, py::handle memory) {
  const std::shared_ptr<const Message> message = lasting_message(memory, use);
  return {self.owner, message, without_gil([&] { return (self.remote.*prepare)(at, message->blocks()); })};
}

template <class Byte>
std::optional<PyBlock> mapped(const PyRemote& self, std::span<Byte> bytes) {
  if (bytes.empty()) return std::nullopt;
  return PyBlock({bytes, std::make_shared<Remote>(self.remote), std::is_const_v<Byte>});
}

/// Defines an atomic and its request. `names` are those of the words that `make` takes.
template <class... Words, class... Names>
void define_atomic(py::class_<PyRemote>& remote, const std::string& name, const char* doc,
                   AtomicOp (*make)(Words...) noexcept, Names... names) {
  remote.def(
      name.c_str(),
      [make](const PyRemote& self, std::uint64_t at, std::conditional_t<true, Word, Words>... words,
             py::handle timeout) { return atomic(self, at, make(bits_of(words)...), timeout); },
      "at"_a, names..., "timeout"_a = py::none(), doc);
  remote.def(("prepare_" + name).c_str(),
             [make](const PyRemote& self, std::uint64_t at, std::conditional_t<true, Word, Words>... words) {
               return PyRequest(self.owner, {}, self.remote.prepare_atomic(at, make(bits_of(words)...)));
             },
             "at"_a, names..., "A Request for that atomic. Its Result has `previous`.");
}

}  // namespace

void define_remote(py::module_& module) {
  py::class_<PyRemote> remote(module, "Remote", py::is_final(), py::custom_type_setup(forbid_new),
                              "A peer's buffer, to use while the peer makes no call. `at` is an offset in bytes.");
  remote.def("__len__", [](const PyRemote& self) { return self.remote.size(); })
      .def("write", write, "at"_a, "data"_a, "timeout"_a = py::none(),
           "Copies there. Endpoint.flush waits until it has taken effect.")
      .def("read", read, "at"_a, "size"_a, "timeout"_a = py::none(), "Copies from there into new bytes.")
      .def(
          "read_into",
          [](const PyRemote& self, std::uint64_t at, py::handle buffer, py::handle timeout) {
            read_blocks(self, at, Message(buffer, Use::write).blocks(), timeout);
          },
          "at"_a, "buffer"_a, "timeout"_a = py::none(), "Fills an array, a tensor or a Block from there.")
      .def("prepare_write", prepare_message<Use::read, &Remote::prepare_write>, "at"_a, "data"_a,
           "A Request for a write.")
      .def("prepare_read", prepare_message<Use::write, &Remote::prepare_read>, "at"_a, "buffer"_a,
           "A Request for a read.")
      .def(
          "direct", [](const PyRemote& self) { return mapped(self, self.remote.direct()); },
          "The buffer itself, if it is mapped here for reading and writing; otherwise None.")
      .def("view", [](const PyRemote& self) { return mapped(self, self.remote.view()); }, "The same, read-only.");
  define_atomic(remote, "add", "Adds to a 64-bit word, and returns what it held.", AtomicOp::add, "value"_a);
  define_atomic(remote, "swap", "Replaces a 64-bit word, and returns what it held.", AtomicOp::swap, "value"_a);
  define_atomic(remote, "compare_swap", "Replaces a 64-bit word if it holds `expected`, and returns what it held.",
                AtomicOp::compare_swap, "expected"_a, "value"_a);
}

}  // namespace hetcomm::python
