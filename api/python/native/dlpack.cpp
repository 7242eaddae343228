// DLPack, by which PyTorch, CuPy and NumPy hand over memory: a capsule holds a tensor and the function that frees it.
#include <algorithm>
#include <cctype>

#include "memory.hpp"

namespace hetcomm::python {
namespace {

// Whoever takes the tensor out of a capsule renames that.
constexpr const char* unused = "dltensor";
constexpr const char* used = "used_dltensor";

struct Exported {
  DLManagedTensor tensor;
  std::int64_t length;
  Owner owner;
};

void free_unless_used(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, unused) == 0) return;
  const py::error_scope passing;
  auto* const tensor = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, unused));
  tensor->deleter(tensor);
}

/// Throws Error unless its elements follow each other in C's order.
std::size_t size_of(const DLTensor& tensor) {
  const std::span shape(tensor.shape, tensor.ndim);
  if (std::ranges::count(shape, 0) != 0) return 0;
  std::int64_t count = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; count *= shape[axis]) {
    if (tensor.strides != nullptr && shape[axis] != 1 && tensor.strides[axis] != count) {
      throw Error(Status::invalid_argument, "the tensor is not contiguous; use a contiguous copy");
    }
  }
  const unsigned bits = tensor.dtype.bits * tensor.dtype.lanes;
  if (bits % 8 != 0) throw Error(Status::unsupported, "the tensor's elements are not whole bytes");
  return static_cast<std::size_t>(count) * (bits / 8);
}

Buffer wrap(const DLTensor& tensor) {
  const std::size_t size = size_of(tensor);
  std::byte* const start = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  if (size == 0) return Buffer::wrap({});
  switch (tensor.device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
    case kDLROCMHost:
      return Buffer::wrap({start, size});
    case kDLCUDA:
    case kDLCUDAManaged:
      return wrap_cuda(start, size);
    case kDLROCM:
      return wrap_hip(start, size);
    default:
      throw Error(Status::unsupported, "DLPack's device type " + std::to_string(tensor.device.device_type) +
                                           " is not host, CUDA or HIP memory");
  }
}

/// The runtime's own number for the device, where `Memory::device` counts only those that match.
int ordinal_of(const Memory& memory) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  int ordinal = 0;
  unsigned matches = 0;
  for (const std::string& line : list_devices(memory.kind)) {
    const bool is_match = memory.match.empty() || !std::ranges::search(line, memory.match, {}, lower, lower).empty();
    if (is_match && matches++ == memory.device) break;
    ++ordinal;
  }
  return ordinal;
}

}  // namespace

DLDevice device_of(const Memory& memory) {
  if (memory.kind == "host" || memory.kind.ends_with("-pinned")) return {kDLCPU, 0};
  if (memory.kind == "cuda" || memory.kind == "cuda-managed") return {kDLCUDA, ordinal_of(memory)};
  if (memory.kind == "hip" || memory.kind == "hip-managed") return {kDLROCM, ordinal_of(memory)};
  return {kDLExtDev, 0};
}

py::capsule to_dlpack(const OwnedBlock& memory) {
  if (memory.device.device_type == kDLExtDev)
    throw py::buffer_error("only host, CUDA and HIP memory is exported by DLPack");
  auto exported =
      std::make_unique<Exported>(Exported{{}, static_cast<std::int64_t>(memory.block.size()), memory.owner});
  exported->tensor = {.dl_tensor = {.data = device_pointer(memory.block),
                                    .device = memory.device,
                                    .ndim = 1,
                                    .dtype = {kDLUInt, 8, 1},
                                    .shape = &exported->length},
                      .manager_ctx = exported.get(),
                      .deleter = [](DLManagedTensor* self) { delete static_cast<Exported*>(self->manager_ctx); }};
  py::capsule capsule(&exported->tensor, unused, free_unless_used);
  std::ignore = exported.release();
  return capsule;
}

PyBuffer from_dlpack(py::handle tensor) {
  if (!py::hasattr(tensor, "__dlpack__")) {
    throw py::type_error(std::string("a bytes-like object, an array or a tensor is required, not ") +
                         Py_TYPE(tensor.ptr())->tp_name);
  }
  if (py::isinstance<PyBlock>(tensor) && tensor.cast<const PyBlock&>().memory().is_read_only) {
    throw py::type_error("a Buffer cannot be made of read-only memory");
  }
  const py::object capsule = tensor.attr("__dlpack__")();
  auto* const managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), unused));
  if (managed == nullptr || PyCapsule_SetName(capsule.ptr(), used) != 0) throw py::error_already_set();
  const Owner owner(managed, [](DLManagedTensor* last) {
    if (last->deleter != nullptr) with_gil([last] { last->deleter(last); });
  });
  return {wrap(managed->dl_tensor), managed->dl_tensor.device, owner};
}

}  // namespace hetcomm::python
