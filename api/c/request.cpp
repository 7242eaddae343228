// Requests.
#include "arguments.hpp"
#include "handles.hpp"

using namespace hetcomm;
using namespace hetcomm::c;

namespace {

template <class Prepare>
hetcomm_status prepare_on(hetcomm_endpoint* endpoint, hetcomm_request** request, Prepare prepare) {
  return create(request, "request", [&] {
    const std::shared_ptr<Endpoint>& own = use(endpoint, "endpoint").endpoint;
    return Object<hetcomm_request>{prepare(*own), own};
  });
}

template <class Prepare>
hetcomm_status prepare_on(const hetcomm_remote* remote, hetcomm_request** request, Prepare prepare) {
  return create(request, "request", [&] {
    const Object<hetcomm_remote>& own = use(remote, "remote");
    return Object<hetcomm_request>{prepare(own.remote), own.endpoint};
  });
}

/// The C++ requests behind a list of handles, in which a null one stays null.
class RequestList {
 public:
  RequestList(hetcomm_request* const* requests, std::size_t count)
      : many_(count > few_.size() ? count : 0), list_(many_.empty() ? few_.data() : many_.data(), count) {
    std::ranges::transform(list_of(requests, count, "requests"), list_.begin(), [](const hetcomm_request* request) {
      return request != nullptr ? &use(request, "requests[i]").request : nullptr;
    });
  }
  RequestList(const RequestList&) = delete;
  RequestList& operator=(const RequestList&) = delete;

  [[nodiscard]] std::span<Request* const> span() const noexcept { return list_; }

 private:
  // Only a list that is better served by a poller is put on the heap.
  std::array<Request*, 256> few_;
  std::vector<Request*> many_;
  std::span<Request*> list_;
};

Stream stream_of(const char* kind, void* stream) {
  if (kind == nullptr && stream == nullptr) return {};
  const std::string_view name = required(kind, "kind");
  if (name == "cuda" || name == "hip" || name == "opencl") return detail::from_native_stream(name, stream);
  throw Error(Status::invalid_argument, R"(`kind` must be "cuda", "hip" or "opencl")");
}

}  // namespace

hetcomm_status hetcomm_prepare_send(hetcomm_endpoint* endpoint, const hetcomm_block* blocks, size_t count,
                                    hetcomm_request** request) {
  return prepare_on(endpoint, request,
                    [&](Endpoint& own) { return own.prepare_send(BlockList(blocks, count).span()); });
}

hetcomm_status hetcomm_prepare_recv(hetcomm_endpoint* endpoint, const hetcomm_block* blocks, size_t count,
                                    hetcomm_request** request) {
  return prepare_on(endpoint, request,
                    [&](Endpoint& own) { return own.prepare_recv(BlockList(blocks, count).span()); });
}

hetcomm_status hetcomm_prepare_peek(hetcomm_endpoint* endpoint, hetcomm_request** request) {
  return prepare_on(endpoint, request, [&](Endpoint& own) { return own.prepare_peek(); });
}

hetcomm_status hetcomm_prepare_write(const hetcomm_remote* remote, uint64_t at, const hetcomm_block* blocks,
                                     size_t count, hetcomm_request** request) {
  return prepare_on(remote, request,
                    [&](const Remote& own) { return own.prepare_write(at, BlockList(blocks, count).span()); });
}

hetcomm_status hetcomm_prepare_read(const hetcomm_remote* remote, uint64_t at, const hetcomm_block* blocks,
                                    size_t count, hetcomm_request** request) {
  return prepare_on(remote, request,
                    [&](const Remote& own) { return own.prepare_read(at, BlockList(blocks, count).span()); });
}

hetcomm_status hetcomm_prepare_atomic(const hetcomm_remote* remote, uint64_t at, int32_t operation, uint64_t value,
                                      uint64_t expected, hetcomm_request** request) {
  return prepare_on(remote, request,
                    [&](const Remote& own) { return own.prepare_atomic(at, atomic_of(operation, value, expected)); });
}

hetcomm_status hetcomm_request_start(hetcomm_request* request, uint32_t note) try {
  Object<hetcomm_request>& own = use(request, "request");
  return explained(own.request.start(note), own.endpoint);
} catch (...) {
  return fail_as_thrown();
}

hetcomm_status hetcomm_request_start_prefix(hetcomm_request* request, size_t bytes, uint32_t note) try {
  Object<hetcomm_request>& own = use(request, "request");
  const Status status = own.request.start_prefix(bytes, note);
  if (status != Status::invalid_argument) return explained(status, own.endpoint);
  return fail(status, "`bytes` is more than the request's blocks have, or the request is an atomic");
} catch (...) {
  return fail_as_thrown();
}

hetcomm_status hetcomm_start_together(hetcomm_request* const* requests, size_t count) try {
  const RequestList list(requests, count);
  for (Request* const request : list.span()) required(request, "requests[i]");
  const Status status = start_together(list.span());
  if (status == Status::ok) return HETCOMM_OK;
  return status == Status::busy ? fail(status, "a request is already started, or `depth` others are") : fail(status);
} catch (...) {
  return fail_as_thrown();
}

hetcomm_status hetcomm_request_order_with(hetcomm_request* request, const char* kind, void* stream) {
  return guarded([&] { use(request, "request").request.order_with(stream_of(kind, stream)); });
}

hetcomm_status hetcomm_request_wait(hetcomm_request* request, hetcomm_timeout timeout, hetcomm_result* result) {
  return transfer(result, [&](auto store) {
    Object<hetcomm_request>& own = use(request, "request");
    return explained(store(own.request.wait(timeout_of(timeout))), own.endpoint);
  });
}

hetcomm_status hetcomm_request_cancel(hetcomm_request* request) try {
  if (use(request, "request").request.cancel()) return HETCOMM_OK;
  return fail(Status::busy, "the request is not started, has ended, or is too far along to be taken back");
} catch (...) {
  return fail_as_thrown();
}

hetcomm_status hetcomm_request_destroy(hetcomm_request* request) { return destroy(request, "request"); }

hetcomm_status hetcomm_wait_any(hetcomm_request* const* requests, size_t count, hetcomm_timeout timeout, size_t* index,
                                hetcomm_result* result) {
  return transfer(result, [&](auto store) {
    *required(index, "index") = Ready::none;
    const Ready ready = wait_any(RequestList(requests, count).span(), timeout_of(timeout));
    *index = ready.index;
    const Status status = store(ready.result);
    if (ready.index != Ready::none) return explained(status, use(requests[ready.index], "requests[i]").endpoint);
    return status == Status::invalid_argument ? fail(status, "none of the requests is started") : fail(status);
  });
}
