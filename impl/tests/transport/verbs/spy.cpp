#include "spy.hpp"

#include <dlfcn.h>
#include <sys/prctl.h>

#include <cerrno>
#include <span>
#include <system_error>

namespace hetcomm::test {

Spy spy;

namespace {

ibv_context_ops driver;
thread_local volatile char selector = SYSCALL_DISPATCH_FILTER_ALLOW;

int post_send(ibv_qp* pair, ibv_send_wr* first, ibv_send_wr** refused) {
  ++spy.doorbells;
  for (ibv_send_wr* work = first; work != nullptr; work = work->next) {
    ++spy.requests;
    if ((work->send_flags & IBV_SEND_INLINE) != 0) ++spy.inlined;
    if ((work->send_flags & IBV_SEND_SIGNALED) != 0) ++spy.signalled;
    if (spy.rewrite != nullptr) spy.rewrite(*work);
  }
  // Soft-RoCE's doorbell is a system call.
  const char before = selector;
  selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  const int error = driver.post_send(pair, first, refused);
  selector = before;
  return error;
}

int poll_cq(ibv_cq* queue, int most, ibv_wc* completions) {
  if (!spy.holds_polls) return driver.poll_cq(queue, most, completions);
  int count = 0;
  while (count < most && (count == 0 || completions[count - 1].opcode != IBV_WC_RECV)) {
    count += driver.poll_cq(queue, 1, completions + count);
  }
  return count;
}

template <class Function>
Function* original(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(::dlopen("libibverbs.so.1", RTLD_NOW), name));
}

}  // namespace

NoSystemCalls::NoSystemCalls() {
  if (::prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector) != 0) {
    throw std::system_error(errno, std::generic_category(), "PR_SET_SYSCALL_USER_DISPATCH");
  }
  selector = SYSCALL_DISPATCH_FILTER_BLOCK;
}

NoSystemCalls::~NoSystemCalls() { selector = SYSCALL_DISPATCH_FILTER_ALLOW; }

}  // namespace hetcomm::test

using namespace hetcomm::test;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::visibility("default")]] ibv_device** ibv_get_device_list(int* count) {
  ibv_device** const list = original(ibv_get_device_list, "ibv_get_device_list")(count);
  if (spy.hides_devices && count != nullptr) *count = 0;
  return list;
}

[[gnu::visibility("default")]] ibv_context* ibv_open_device(ibv_device* device) {
  ibv_context* const context = original(ibv_open_device, "ibv_open_device")(device);
  if (context == nullptr) return nullptr;
  driver = context->ops;
  context->ops.post_send = post_send;
  context->ops.poll_cq = poll_cq;
  return context;
}

[[gnu::visibility("default")]] int ibv_query_device(ibv_context* context, ibv_device_attr* attributes) {
  const int error = original(ibv_query_device, "ibv_query_device")(context, attributes);
  if (spy.hides_shared_queues) attributes->max_srq = 0;
  return error;
}

[[gnu::visibility("default")]] ibv_fork_status ibv_is_fork_initialized() { return spy.fork_status; }

[[gnu::visibility("default")]] int ibv_fork_init() {
  spy.fork_status = IBV_FORK_ENABLED;
  return 0;
}

[[gnu::visibility("default")]] ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* start, size_t size, uint64_t iova,
                                                        unsigned access) {
  ++spy.registrations;
  return original(ibv_reg_mr_iova2, "ibv_reg_mr_iova2")(domain, start, size, iova, access);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
