// OpenCL in an application's own context, with kernels at both ends. HETCOMM_TEST_DEVICE picks the device by a word of
// its line in `list_devices`.
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

#include <hetcomm/opencl.hpp>

#include "gpu/transfers.hpp"
#include "memory/opencl/opencl_device.hpp"

namespace {

std::atomic<bool> poses_as_amd_gpu{false};
std::atomic<int> objects_on_host_memory{0};

}  // namespace

// These stand in front of the runtime's, for the module too.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what,
                                                                 std::size_t size, void* value, std::size_t* needed) {
  static auto* const real = reinterpret_cast<decltype(&clGetDeviceInfo)>(::dlsym(RTLD_NEXT, "clGetDeviceInfo"));
  const cl_int code = real(device, what, size, value, needed);
  if (poses_as_amd_gpu && what == CL_DEVICE_VENDOR_ID) *static_cast<cl_uint*>(value) = 0x1002;
  if (poses_as_amd_gpu && what == CL_DEVICE_TYPE) *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  return code;
}

extern "C" [[gnu::visibility("default")]] cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags,
                                                                std::size_t size, void* host, cl_int* code) {
  static auto* const real = reinterpret_cast<decltype(&clCreateBuffer)>(::dlsym(RTLD_NEXT, "clCreateBuffer"));
  if ((flags & CL_MEM_USE_HOST_PTR) != 0) ++objects_on_host_memory;
  return real(context, flags, size, host, code);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace hetcomm::test {
namespace {

using detail::opencl::BufferObject;
using detail::opencl::Owned;

constexpr const char* kernels = R"(
kernel void produce(global uint* words, uint seed) {
  const uint i = get_global_id(0);
  words[i] = (i + 1) * 2654435761U + seed;
}
kernel void check(global const uint* words, uint seed, global uint* wrong) {
  const uint i = get_global_id(0);
  if (words[i] != (i + 1) * 2654435761U + seed) atomic_inc(wrong);
}
)";

Memory chosen(std::string_view kind = "opencl") {
  const char* const match = std::getenv("HETCOMM_TEST_DEVICE");
  return {.kind = kind, .match = match != nullptr ? match : ""};
}

void expect_ok(cl_int code) {
  if (code != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(code));
}

/// A program that uses OpenCL, and knows nothing of the library's contexts and queues.
class Application {
 public:
  Application() : device(opencl_place(Buffer::allocate(1, chosen())).device) {
    cl_int code = CL_SUCCESS;
    context_.reset(::clCreateContext(nullptr, 1, &device, nullptr, nullptr, &code));
    expect_ok(code);
    queue_.reset(::clCreateCommandQueue(context(), device, 0, &code));
    expect_ok(code);
    const char* source = kernels;
    program_.reset(::clCreateProgramWithSource(context(), 1, &source, nullptr, &code));
    expect_ok(::clBuildProgram(program_.get(), 1, &device, "", nullptr, nullptr));
  }

  [[nodiscard]] cl_context context() const { return context_.get(); }

  [[nodiscard]] BufferObject create(std::size_t size, cl_mem_flags flags = CL_MEM_READ_WRITE,
                                    void* from = nullptr) const {
    cl_int code = CL_SUCCESS;
    BufferObject object(::clCreateBuffer(context(), flags, size, from, &code));
    expect_ok(code);
    return object;
  }

  [[nodiscard]] cl_command_queue queue() const { return queue_.get(); }

  void launch_producer(const Buffer& buffer, cl_uint seed) const { launch("produce", buffer, seed, nullptr); }
  void produce(const Buffer& buffer, cl_uint seed) const {
    launch_producer(buffer, seed);
    expect_ok(::clFinish(queue()));
  }

  [[nodiscard]] cl_uint count_wrong(const Buffer& buffer, cl_uint seed) const {
    cl_uint wrong = 0;
    const BufferObject counter = create(sizeof wrong, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, &wrong);
    launch("check", buffer, seed, counter.get());
    expect_ok(
        ::clEnqueueReadBuffer(queue_.get(), counter.get(), CL_TRUE, 0, sizeof wrong, &wrong, 0, nullptr, nullptr));
    return wrong;
  }

  cl_device_id device;

 private:
  void launch(const char* name, const Buffer& buffer, cl_uint seed, cl_mem counter) const {
    cl_int code = CL_SUCCESS;
    const Owned<cl_kernel, ::clReleaseKernel> kernel(::clCreateKernel(program_.get(), name, &code));
    expect_ok(code);
    cl_mem object = opencl_place(buffer).memory;
    expect_ok(object != nullptr ? ::clSetKernelArg(kernel.get(), 0, sizeof(cl_mem), &object)
                                : ::clSetKernelArgSVMPointer(kernel.get(), 0, device_pointer(buffer)));
    expect_ok(::clSetKernelArg(kernel.get(), 1, sizeof seed, &seed));
    if (counter != nullptr) expect_ok(::clSetKernelArg(kernel.get(), 2, sizeof(cl_mem), &counter));
    const std::size_t words = buffer.size() / sizeof(cl_uint);
    expect_ok(::clEnqueueNDRangeKernel(queue_.get(), kernel.get(), 1, nullptr, &words, nullptr, 0, nullptr, nullptr));
  }

  detail::opencl::Context context_;
  detail::opencl::Queue queue_;
  Owned<cl_program, ::clReleaseProgram> program_;
};

// Several pieces, and small enough for an interpreter.
constexpr std::size_t size = 288 * kib;

void send_between_kernels(const Application& application, const Buffer& from, const Buffer& to) {
  cl_uint seed = 0;
  for (const auto& [transport, route] :
       {std::pair("thread", Route::mapped), {"shm", Route::staged}, {"tcp", Route::staged}}) {
    application.produce(from, ++seed);
    std::array<char, 6> header{};
    const auto [sent, received] = Pair(transport).move({Block("frame", 6), from}, {header, to});
    EXPECT_EQ(sent.status, Status::ok) << transport;
    EXPECT_EQ(received.route, route) << transport;
    EXPECT_STREQ(header.data(), "frame");
    EXPECT_EQ(application.count_wrong(to, seed), 0U) << transport;
  }
  EXPECT_EQ(application.count_wrong(to, seed + 1), size / sizeof seed);
}

TEST(OpenCl, OneKernelsOutputReachesAnotherInABufferObject) {
  const Application application;
  // The application lets go of its handle at once.
  const Buffer from = wrap_opencl(application.create(size).get());
  send_between_kernels(application, from, allocate_opencl(application.context(), size));
}

TEST(OpenCl, OneKernelsOutputReachesAnotherInSharedVirtualMemory) {
  const Application application;
  const auto allocate = [&] {
    return std::shared_ptr<void>(::clSVMAlloc(application.context(), CL_MEM_READ_WRITE, size, 0),
                                 [&](void* pointer) { ::clSVMFree(application.context(), pointer); });
  };
  const std::array memory{allocate(), allocate()};
  send_between_kernels(application, wrap_opencl_svm(application.context(), memory[0].get(), size),
                       wrap_opencl_svm(application.context(), memory[1].get(), size));
}

TEST(OpenCl, AMessageCrossesContextsAndOneSidedAccessReachesAKernel) {
  const Application application;
  const Buffer from = filled(size, chosen(), 5);
  const Buffer to = allocate_opencl(application.context(), size);
  Pair pair("thread");
  EXPECT_EQ(pair.move(from, to).received.route, Route::staged);
  EXPECT_EQ(application.count_wrong(to, 5), 0U);

  fill(from, 6);
  EXPECT_TRUE(pair.near.attach(pair.far.expose(to, Access::write)).write(0, from, patience));
  EXPECT_EQ(pair.near.flush(patience), Status::ok);
  EXPECT_EQ(application.count_wrong(to, 6), 0U);
}

TEST(OpenClQueues, ARequestTakesItsTurnBetweenTwoKernels) {
  const Application sender;
  const Application receiver;
  const Buffer from = allocate_opencl(sender.context(), size);
  const Buffer to = allocate_opencl(receiver.context(), size);
  for (cl_uint seed = 1; const char* transport : {"shm", "tcp"}) {
    Pair pair(transport);
    Request send = pair.near.prepare_send(from);
    Request receive = pair.far.prepare_recv(to);
    send.order_with(wrap_opencl_queue(sender.queue()));
    receive.order_with(wrap_opencl_queue(receiver.queue()));

    // The producer cannot run until both requests have been started.
    cl_event go = ::clCreateUserEvent(sender.context(), nullptr);
    const detail::opencl::Event owner(go);
    expect_ok(::clEnqueueBarrierWithWaitList(sender.queue(), 1, &go, nullptr));
    sender.launch_producer(from, ++seed);
    ASSERT_EQ(send.start(), Status::ok);
    sender.launch_producer(from, 0);
    ASSERT_EQ(receive.start(), Status::ok);
    EXPECT_EQ(send.wait(20ms).status, Status::timed_out);
    expect_ok(::clSetUserEventStatus(go, CL_COMPLETE));

    EXPECT_EQ(receiver.count_wrong(to, seed), 0U) << transport;
    EXPECT_EQ(sender.count_wrong(from, 0), 0U) << transport;
    EXPECT_TRUE(send.wait(patience) && receive.wait(patience));
  }
  EXPECT_THAT([] { (void)wrap_opencl_queue(nullptr); }, throws(Status::invalid_argument, "command queue"));
}

TEST(OpenClPinning, TheMemoryThatSharedMemoryStagesThroughIsGivenToTheDriver) {
  const Application application;
  const Buffer from = filled(size, {}, 1);
  const Buffer to = allocate_opencl(application.context(), size);
  poses_as_amd_gpu = true;
  objects_on_host_memory = 0;
  EXPECT_TRUE(Pair("shm").move(from, to).received);
  poses_as_amd_gpu = false;
  EXPECT_EQ(objects_on_host_memory, 2) << "the receive's own, and the sender's Buffer";
  EXPECT_EQ(application.count_wrong(to, 1), 0U);
  EXPECT_TRUE(holds(from, 1));
}

TEST(OpenCl, ABlockKnowsItsPlace) {
  const Buffer buffer = Buffer::allocate(100, chosen());
  EXPECT_EQ(opencl_place(buffer.block(40, 8)).offset, 40U);
  EXPECT_EQ(device_pointer(buffer), nullptr);
  EXPECT_THAT([] { (void)opencl_place("text"); }, throws(Status::invalid_argument, "host memory"));
}

TEST(OpenClRefusal, OfWhatTheDeviceCannotDo) {
  const Application application;
  EXPECT_THAT([] { (void)Buffer::allocate(std::size_t{1} << 50, chosen()); }, throws(Status::failed, "out of memory"));
  EXPECT_THAT([] { (void)wrap_opencl(nullptr); }, throws(Status::invalid_argument, "buffer object"));
  EXPECT_THAT([&] { (void)wrap_opencl(application.create(8, CL_MEM_HOST_NO_ACCESS).get()); },
              throws(Status::invalid_argument, "CL_MEM_HOST_NO_ACCESS"));

  // The runtime refuses to write to this one, so the receive fails, and the endpoint lives on.
  Pair pair("tcp");
  EXPECT_EQ(pair.move("text", wrap_opencl(application.create(8, CL_MEM_HOST_READ_ONLY).get())).received.status,
            Status::failed);
  EXPECT_TRUE(pair.move("text", Buffer::allocate(8, chosen())).received);
}

}  // namespace
}  // namespace hetcomm::test
