#include "memory.hpp"

#include <string>
#include <string_view>

#include "module.hpp"
#include "values.hpp"

namespace hetcomm::python {
namespace {

using namespace py::literals;

PyTypeObject* block_type = nullptr;

bool is_block(py::handle object) noexcept { return PyObject_TypeCheck(object.ptr(), block_type) != 0; }

/// In the syntax of the struct module, where the names of fields stand between colons.
bool holds_objects(const char* format) noexcept {
  bool is_name = false;
  for (; format != nullptr && *format != '\0'; ++format) {
    is_name = is_name != (*format == ':');
    if (*format == 'O' && !is_name) return true;
  }
  return false;
}

[[noreturn]] void refuse_read_only(py::handle object) {
  throw py::type_error(std::string("cannot write into a read-only ") + Py_TYPE(object.ptr())->tp_name);
}

/// Fills `view`, which the caller releases unless this raises.
Block view_of(py::handle object, Use use, Py_buffer& view) {
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_FULL_RO) != 0) throw py::error_already_set();
  const bool is_contiguous = PyBuffer_IsContiguous(&view, 'C') != 0;
  const bool is_plain = !holds_objects(view.format);
  if (is_contiguous && is_plain && (use == Use::read || view.readonly == 0)) [[likely]] {
    return {view.buf, static_cast<std::size_t>(view.len)};
  }
  PyBuffer_Release(&view);
  if (!is_plain) throw py::type_error("the array holds Python objects, whose bytes are only addresses");
  if (is_contiguous) refuse_read_only(object);
  throw Error(
      Status::invalid_argument,
      "the array is not C-contiguous; use numpy.ascontiguousarray(array), or array.T if it is in Fortran's order");
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) noexcept {
  view->obj = nullptr;
  return translating(-1, [&] {
    const OwnedBlock& memory = py::handle(self).cast<PyBlock&>().pin();
    const std::span<std::byte> bytes = memory.block.bytes();
    if (bytes.size() != memory.block.size()) {
      throw py::buffer_error("the CPU cannot address this memory; use DLPack, or hetcomm.copy");
    }
    return PyBuffer_FillInfo(view, self, bytes.data(), std::ssize(bytes), memory.is_read_only ? 1 : 0, flags);
  });
}

void set_up_block_type(PyHeapTypeObject* type) {
  forbid_new(type);
  type->as_buffer.bf_getbuffer = get_buffer;
  type->ht_type.tp_as_buffer = &type->as_buffer;
}

/// The array is over a Block of its own, so `release` and the array's end together let the memory go.
py::object array_of(const PyBlock& self, py::handle dtype, py::handle shape) {
  return py::module_::import("hetcomm._arrays").attr("array_over")(PyBlock(self.memory()), dtype, shape);
}

py::tuple dlpack_device_of(const PyBlock& self) {
  const DLDevice device = self.memory().device;
  return py::make_tuple(static_cast<int>(device.device_type), device.device_id);
}

py::capsule dlpack_of(const PyBlock& self, py::handle /*stream*/, py::handle /*max_version*/, py::handle device,
                      py::handle copy) {
  if (!device.is_none() && !device.equal(dlpack_device_of(self)))
    throw py::buffer_error("the memory is on another device");
  if (py::bool_(py::reinterpret_borrow<py::object>(copy)))
    throw py::buffer_error("hetcomm exports its memory, and never a copy");
  return to_dlpack(self.memory());
}

PyBuffer allocate(std::size_t size, const std::string& kind, unsigned device, const std::string& match) {
  const Memory memory{kind, device, match};
  const Buffer buffer = without_gil([&] { return Buffer::allocate(size, memory); });
  return {buffer, device_of(memory)};
}

PyBuffer wrap(py::handle object) {
  if (PyObject_CheckBuffer(object.ptr()) == 0) return from_dlpack(object);
  const OwnedBlock memory = borrow(object, Use::write);
  if (memory.block.bytes().size() != memory.block.size()) return from_dlpack(object);
  return {Buffer::wrap(memory.block.bytes()), memory.device, memory.owner};
}

void copy_block(Block to, Block from) {
  const Status status = without_gil([&] { return copy(to, from); });
  if (status == Status::invalid_argument) {
    raise({status}, "cannot copy " + std::to_string(from.size()) + " bytes into " + std::to_string(to.size()));
  }
  if (status != Status::ok) raise({status}, "");
}

std::span<std::byte> bytes_of(const py::bytes& bytes) {
  return std::as_writable_bytes(std::span(PyBytes_AS_STRING(bytes.ptr()), PyBytes_GET_SIZE(bytes.ptr())));
}

void define_block(py::module_& module) {
  py::class_<PyBlock> block(
      module, "Block", py::custom_type_setup(set_up_block_type),
      "A run of the library's memory. It has the buffer protocol and DLPack, and whatever is made\n"
      "from it keeps the memory alive.");
  block_type = reinterpret_cast<PyTypeObject*>(block.ptr());
  block.def("__len__", [](const PyBlock& self) { return self.memory().block.size(); })
      .def("__bool__", [](const PyBlock&) { return true; })
      .def("array", array_of, "dtype"_a = "uint8", "shape"_a = -1,
           "A NumPy array over the memory, or with a shape, over its start. Nothing is copied.")
      .def("__array__",
           [](const PyBlock& self, const py::args& args, const py::kwargs& keywords) {
             return py::module_::import("numpy").attr("asarray")(array_of(self, py::str("uint8"), py::int_(-1)), *args,
                                                                 **keywords);
           })
      .def("__dlpack__", dlpack_of, py::kw_only(), "stream"_a = py::none(), "max_version"_a = py::none(),
           "dl_device"_a = py::none(), "copy"_a = py::none())
      .def("__dlpack_device__", dlpack_device_of)
      .def_property_readonly(
          "readonly", [](const PyBlock& self) { return self.memory().is_read_only; },
          "Whether the memory may only be read.")
      .def_property_readonly(
          "device_pointer",
          [](const PyBlock& self) { return reinterpret_cast<std::uintptr_t>(device_pointer(self.memory().block)); },
          "Where the memory starts, for a kernel; 0 for a cl_mem or a mapped window.");
}

void define_buffer(py::module_& module) {
  py::class_<PyBuffer, PyBlock>(module, "Buffer", py::is_final(), py::custom_type_setup(forbid_new),
                                "Memory that can be exposed to a peer. One that is allocated takes the fastest route.")
      .def_static(
          "allocate", allocate, "size"_a, "memory"_a = "host", "device"_a = 0, "match"_a = "",
          "Zeroed memory of a kind such as 'cuda', on the device-th of the devices whose line contains `match`.")
      .def_static("wrap", wrap, "array"_a, "The memory of a writable array or tensor, which this keeps alive.")
      .def_static(
          "map_window",
          [](py::handle path, std::uint64_t offset, std::size_t size, std::size_t word) {
            const auto file = py::module_::import("os").attr("fsencode")(path).cast<std::string>();
            return PyBuffer(map_window(file, offset, size, word), {kDLExtDev, 0});
          },
          "path"_a, "offset"_a, "size"_a, "word"_a = 4, "A part of a device file, such as a PCI BAR.")
      .def_static(
          "wrap_dmabuf", [](int fd, std::size_t size) { return PyBuffer(wrap_dmabuf(fd, size), {kDLExtDev, 0}); },
          "fd"_a, "size"_a, "The start of a dma-buf, such as a camera's frame. It has its own copy of the descriptor.")
      .def(
          "block",
          [](const PyBuffer& self, std::size_t offset, std::size_t size) {
            OwnedBlock part = self.memory();
            part.block = self.buffer.block(offset, size);
            return PyBlock(std::move(part));
          },
          "offset"_a, "size"_a, "A part of the buffer, which takes the same routes.");
}

}  // namespace

const OwnedBlock& PyBlock::memory() const {
  if (!memory_.owner) throw Error(Status::invalid_argument, "this frame has been released, or published");
  return memory_;
}

// A pair destroys its second first.
PyBuffer::PyBuffer(const Buffer& whole, DLDevice device, Owner foreign)
    : PyBlock({whole, std::make_shared<std::pair<Owner, Buffer>>(std::move(foreign), whole), false, device}),
      buffer(whole) {}

OwnedBlock borrow(py::handle object, Use use) {
  if (is_block(object)) {
    const OwnedBlock& memory = object.cast<const PyBlock&>().memory();
    if (use == Use::write && memory.is_read_only) refuse_read_only(object);
    return memory;
  }
  if (PyObject_CheckBuffer(object.ptr()) == 0) return from_dlpack(object).memory();
  const std::shared_ptr<Py_buffer> view(new Py_buffer{}, [](Py_buffer* last) {
    with_gil([last] { PyBuffer_Release(last); });
    delete last;
  });
  return {view_of(object, use, *view), view};
}

Message::Message(py::handle object, Use use) {
  view_.obj = nullptr;
  if (PyObject_CheckBuffer(object.ptr()) != 0 && !is_block(object)) [[likely]] {
    only_ = view_of(object, use, view_);
    size_ = only_.size();
    return;
  }
  const bool is_list = PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
  // A tuple, since borrowing runs Python code, which could change a list.
  for (const py::handle part :
       is_list ? py::tuple(py::reinterpret_borrow<py::object>(object)) : py::make_tuple(object)) {
    OwnedBlock memory = borrow(part, use);
    list_.push_back(memory.block);
    owners_.push_back(std::move(memory.owner));
    size_ += memory.block.size();
  }
}

std::shared_ptr<const Message> lasting_message(py::handle object, Use use) {
  return {new Message(object, use), [](const Message* last) { with_gil([last] { delete last; }); }};
}

std::size_t copy_message(py::handle object, Use use, std::span<std::byte> bytes) {
  const Message message(object, use);
  const Blocks blocks = message.blocks();
  std::size_t done = 0;
  for (const Block& whole : blocks.list()) {
    const Block block = whole.first(bytes.size() - done);
    const Block other = bytes.subspan(done, block.size());
    use == Use::write ? copy_block(block, other) : copy_block(other, block);
    done += block.size();
  }
  return done;
}

py::bytes unfilled_bytes(std::uint64_t size) {
  if (size > PY_SSIZE_T_MAX) throw std::bad_alloc();
  PyObject* const bytes = PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size));
  if (bytes == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::bytes>(bytes);
}

void define_memory(py::module_& module) {
  define_block(module);
  define_buffer(module);
  module.def("from_dlpack", from_dlpack, "tensor"_a,
             "A Buffer over a contiguous tensor in host, CUDA or HIP memory, which it keeps alive.");
  module.def(
      "copy",
      [](py::handle to, py::handle source) {
        copy_block(borrow(to, Use::write).block, borrow(source, Use::read).block);
      },
      "to"_a, "source"_a, "Copies between two arrays or blocks of one size and of any kinds, which must not overlap.");
  module.def(
      "list_devices",
      [](const std::string& kind) {
        py::list lines;
        for (const std::string& line : without_gil([&] { return list_devices(kind); })) lines.append(line);
        return lines;
      },
      "memory"_a, "A line on each device that has memory of this kind.");

  // For hetcomm.aio, which keeps the message of a receive that was cancelled too late.
  module.def("gather", [](py::handle message, std::size_t size) {
    const py::bytes bytes = unfilled_bytes(size);
    return py::bytes(PyBytes_AS_STRING(bytes.ptr()), copy_message(message, Use::read, bytes_of(bytes)));
  });
  module.def("is_on_device", [](py::handle given) {
    const Message message(given, Use::write);
    const Blocks blocks = message.blocks();
    return std::ranges::any_of(blocks.list(), [](const Block& block) { return block.bytes().size() != block.size(); });
  });
  module.def("scatter", [](py::handle message, const py::bytes& bytes) {
    return copy_message(message, Use::write, bytes_of(bytes));
  });
}

}  // namespace hetcomm::python
