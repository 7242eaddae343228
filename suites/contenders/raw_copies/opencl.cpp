// clEnqueueCopyBuffer and its kin.
#include <array>
#include <stdexcept>

#include <hetcomm/opencl.hpp>

#include "performance/devices/raw_copies.hpp"

namespace hetbench {
namespace {

using hetcomm::Block;

void check(cl_int code) {
  if (code != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(code));
}

bool is_on_host(const Block& block) { return !block.bytes().empty(); }

class OpenClCopies final : public RawCopies {
 public:
  explicit OpenClCopies(const hetcomm::Buffer& memory) : place_(hetcomm::opencl_place(memory)) {
    cl_int code = CL_SUCCESS;
    cl_command_queue queue = ::clCreateCommandQueue(place_.context, place_.device, 0, &code);
    check(code);
    queue_.reset(queue, ::clReleaseCommandQueue);
  }

  void start(std::size_t slot, Block to, Block from) override {
    check(enqueue(to, from, &events_[slot]));
    check(::clFlush(queue_.get()));
  }

  void wait(std::size_t slot) override {
    const cl_int code = ::clWaitForEvents(1, &events_[slot]);
    ::clReleaseEvent(events_[slot]);
    check(code);
  }

  [[nodiscard]] std::string call(Block to, Block from) const override {
    if (is_svm()) return "clEnqueueSVMMemcpy";
    return is_on_host(to) ? "clEnqueueReadBuffer" : is_on_host(from) ? "clEnqueueWriteBuffer" : "clEnqueueCopyBuffer";
  }

  std::shared_ptr<std::byte> allocate_pinned(std::size_t size) override {
    cl_int code = CL_SUCCESS;
    cl_mem created = ::clCreateBuffer(place_.context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size, nullptr, &code);
    check(code);
    const std::shared_ptr<_cl_mem> object(created, ::clReleaseMemObject);
    void* const mapped = ::clEnqueueMapBuffer(queue_.get(), created, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0,
                                              nullptr, nullptr, &code);
    check(code);
    return {static_cast<std::byte*>(mapped), [object, queue = queue_](std::byte* pointer) {
              ::clEnqueueUnmapMemObject(queue.get(), object.get(), pointer, 0, nullptr, nullptr);
              ::clFinish(queue.get());
            }};
  }

 private:
  [[nodiscard]] bool is_svm() const { return place_.memory == nullptr; }

  cl_int enqueue(const Block& to, const Block& from, cl_event* event) const {
    void* const target = hetcomm::device_pointer(to);
    const void* const source = hetcomm::device_pointer(from);
    if (is_svm()) return ::clEnqueueSVMMemcpy(queue_.get(), CL_FALSE, target, source, to.size(), 0, nullptr, event);
    const auto in = is_on_host(to) ? hetcomm::OpenClPlace() : hetcomm::opencl_place(to);
    const auto out = is_on_host(from) ? hetcomm::OpenClPlace() : hetcomm::opencl_place(from);
    if (is_on_host(to)) {
      return ::clEnqueueReadBuffer(queue_.get(), out.memory, CL_FALSE, out.offset, to.size(), target, 0, nullptr,
                                   event);
    }
    if (is_on_host(from)) {
      return ::clEnqueueWriteBuffer(queue_.get(), in.memory, CL_FALSE, in.offset, to.size(), source, 0, nullptr, event);
    }
    return ::clEnqueueCopyBuffer(queue_.get(), out.memory, in.memory, out.offset, in.offset, to.size(), 0, nullptr,
                                 event);
  }

  hetcomm::OpenClPlace place_;
  std::shared_ptr<_cl_command_queue> queue_;
  std::array<cl_event, slots> events_{};
};

}  // namespace
}  // namespace hetbench

hetbench::RawCopies* hetbench_open_raw_copies(const hetcomm::Buffer& memory) {
  return new hetbench::OpenClCopies(memory);
}
