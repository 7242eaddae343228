// A request's place in a command queue of the application's.
#include "memory/opencl/opencl_device.hpp"

namespace hetcomm::detail::opencl {
namespace {

Queue retained(cl_command_queue queue) {
  check(::clRetainCommandQueue(queue), "retain a command queue");
  return Queue(queue);
}

class OpenClOrder final : public StreamOrder {
 public:
  OpenClOrder(Queue queue, cl_context context) noexcept : queue_(std::move(queue)), context_(context) {}

  bool mark() noexcept override {
    cl_event event = nullptr;
    if (::clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event) != CL_SUCCESS) return false;
    marker_.reset(event);
    return ::clFlush(queue_.get()) == CL_SUCCESS;
  }
  CopyState test() noexcept override { return state_of(marker_.get()); }
  bool wait() noexcept override { return wait_for(marker_.get()) == CopyState::done; }

  bool hold() noexcept override {
    cl_int code = CL_SUCCESS;
    cl_event event = ::clCreateUserEvent(context_, &code);
    if (code != CL_SUCCESS) return false;
    end_.reset(event);
    if (::clEnqueueBarrierWithWaitList(queue_.get(), 1, &event, nullptr) == CL_SUCCESS) return true;
    release();
    return false;
  }
  void release() noexcept override { ::clSetUserEventStatus(std::exchange(end_, nullptr).get(), CL_COMPLETE); }

 private:
  Queue queue_;
  cl_context context_;  // The queue keeps it.
  Event marker_;
  Event end_;
};

class OpenClStream final : public UserStream {
 public:
  OpenClStream(Queue queue, cl_context context) noexcept : queue_(std::move(queue)), context_(context) {}

  [[nodiscard]] std::unique_ptr<StreamOrder> open_order() const override {
    return std::make_unique<OpenClOrder>(retained(queue_.get()), context_);
  }

 private:
  Queue queue_;
  cl_context context_;
};

}  // namespace

std::shared_ptr<UserStream> wrap_queue(void* queue) {
  auto* const given = static_cast<cl_command_queue>(queue);
  cl_context context = nullptr;
  if (given == nullptr ||
      ::clGetCommandQueueInfo(given, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr) != CL_SUCCESS) {
    throw Error(Status::invalid_argument, "that is not an OpenCL command queue");
  }
  return std::make_shared<OpenClStream>(retained(given), context);
}

}  // namespace hetcomm::detail::opencl
