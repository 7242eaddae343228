// Buffers of every kind.
#include "arguments.hpp"
#include "handles.hpp"
#include "options.hpp"

using namespace hetcomm;
using namespace hetcomm::c;

namespace {

template <class Make>
hetcomm_status create_buffer(hetcomm_buffer** buffer, Make make) {
  return create(buffer, "buffer", [&] { return Object<hetcomm_buffer>{make()}; });
}

}  // namespace

hetcomm_status hetcomm_buffer_allocate(size_t size, const hetcomm_memory* memory, hetcomm_buffer** buffer) {
  return create_buffer(buffer, [&] { return Buffer::allocate(size, memory_of(memory)); });
}

hetcomm_status hetcomm_buffer_wrap(void* data, size_t size, hetcomm_buffer** buffer) {
  return create_buffer(buffer, [&] { return Buffer::wrap(list_of(static_cast<std::byte*>(data), size, "data")); });
}

hetcomm_status hetcomm_buffer_wrap_cuda(void* pointer, size_t size, hetcomm_buffer** buffer) {
  return create_buffer(buffer, [&] { return wrap_cuda(pointer, size); });
}

hetcomm_status hetcomm_buffer_wrap_hip(void* pointer, size_t size, hetcomm_buffer** buffer) {
  return create_buffer(buffer, [&] { return wrap_hip(pointer, size); });
}

hetcomm_status hetcomm_buffer_map_window(const char* path, uint64_t offset, size_t size, size_t word,
                                         hetcomm_buffer** buffer) {
  return create_buffer(buffer, [&] { return map_window(required(path, "path"), offset, size, word); });
}

hetcomm_status hetcomm_buffer_wrap_dmabuf(int fd, size_t size, hetcomm_buffer** buffer) {
  return create_buffer(buffer, [&] { return wrap_dmabuf(fd, size); });
}

// These do as <hetcomm/ze.hpp> and <hetcomm/opencl.hpp> do, which cannot be included: the library builds without those
// runtimes' headers.

hetcomm_status hetcomm_buffer_wrap_ze(_ze_context_handle_t* context, void* pointer, size_t size,
                                      hetcomm_buffer** buffer) {
  return create_buffer(buffer, [&] {
    return detail::from_native("ze", {.memory = required(pointer, "pointer"), .size = size, .context = context});
  });
}

hetcomm_status hetcomm_buffer_allocate_ze(_ze_context_handle_t* context, _ze_device_handle_t* device, size_t size,
                                          hetcomm_buffer** buffer) {
  return create_buffer(buffer,
                       [&] { return detail::from_native("ze", {.size = size, .context = context, .device = device}); });
}

hetcomm_status hetcomm_buffer_wrap_opencl(_cl_mem* memory, _cl_device_id* device, hetcomm_buffer** buffer) {
  return create_buffer(
      buffer, [&] { return detail::from_native("opencl", {.memory = required(memory, "memory"), .device = device}); });
}

hetcomm_status hetcomm_buffer_wrap_opencl_svm(_cl_context* context, void* pointer, size_t size, _cl_device_id* device,
                                              hetcomm_buffer** buffer) {
  return create_buffer(buffer, [&] {
    return detail::from_native("opencl-svm", {.memory = required(pointer, "pointer"),
                                              .size = size,
                                              .context = required(context, "context"),
                                              .device = device});
  });
}

hetcomm_status hetcomm_buffer_allocate_opencl(_cl_context* context, size_t size, _cl_device_id* device,
                                              hetcomm_buffer** buffer) {
  return create_buffer(buffer, [&] {
    return detail::from_native("opencl", {.size = size, .context = required(context, "context"), .device = device});
  });
}

hetcomm_status hetcomm_locate_opencl(const hetcomm_block* block, hetcomm_opencl_place* place) {
  return guarded([&] {
    const Block located = block_of(*required(block, "block"));
    const detail::Native native = detail::to_native("opencl", located);
    write_structure({.context = static_cast<_cl_context*>(native.context),
                     .device = static_cast<_cl_device_id*>(native.device),
                     .memory = device_pointer(located) == nullptr ? static_cast<_cl_mem*>(native.memory) : nullptr,
                     .offset = native.offset},
                    place, "place");
  });
}

hetcomm_status hetcomm_buffer_bytes(const hetcomm_buffer* buffer, void** data, size_t* size) {
  return guarded([&] {
    const Buffer& whole = use(buffer, "buffer").buffer;
    tell(data, whole.bytes().data());
    tell(size, whole.size());
  });
}

hetcomm_status hetcomm_buffer_destroy(hetcomm_buffer* buffer) { return destroy(buffer, "buffer"); }

hetcomm_status hetcomm_list_devices(const char* kind, char* text, size_t capacity) {
  return guarded([&] {
    std::string lines;
    for (const std::string& line : list_devices(required(kind, "kind"))) lines += line + '\n';
    copy_text(lines, text, capacity);
  });
}

hetcomm_status hetcomm_copy(const hetcomm_block* to, const hetcomm_block* from) try {
  const Status status = copy(block_of(*required(to, "to")), block_of(*required(from, "from")));
  if (status == Status::ok) return HETCOMM_OK;
  if (status != Status::invalid_argument) return fail(status);
  return fail(status, "a copy needs two blocks of one size, each with an address, and cannot write to a sample");
} catch (...) {
  return fail_as_thrown();
}

hetcomm_status hetcomm_device_pointer(const hetcomm_block* block, void** pointer) {
  return guarded([&] { *required(pointer, "pointer") = device_pointer(block_of(*required(block, "block"))); });
}
