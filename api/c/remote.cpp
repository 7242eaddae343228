// One-sided access.
#include <bit>

#include "arguments.hpp"
#include "handles.hpp"

using namespace hetcomm;
using namespace hetcomm::c;

namespace {

Token token_of(const hetcomm_token* token) { return std::bit_cast<Token>(*required(token, "token")); }

template <class Attach>
hetcomm_status create_remote(hetcomm_endpoint* endpoint, hetcomm_remote** remote, Attach attach) {
  return create(remote, "remote", [&] {
    const std::shared_ptr<Endpoint>& own = use(endpoint, "endpoint").endpoint;
    return Object<hetcomm_remote>{attach(*own), own};
  });
}

template <class Call>
[[gnu::always_inline]] inline hetcomm_status transfer_on(const hetcomm_remote* handle, hetcomm_result* result,
                                                         Call call) {
  return transfer(result, [&](auto store) {
    const Object<hetcomm_remote>& object = use(handle, "remote");
    return explained(store(call(object.remote)), object.endpoint);
  });
}

}  // namespace

hetcomm_status hetcomm_endpoint_expose(hetcomm_endpoint* endpoint, const hetcomm_buffer* buffer, int32_t access,
                                       hetcomm_token* token) {
  return guarded([&] {
    required(token, "token");
    *token = std::bit_cast<hetcomm_token>(
        endpoint_of(endpoint).expose(use(buffer, "buffer").buffer, enumerator(access, Access::read_write, "access")));
  });
}

hetcomm_status hetcomm_endpoint_withdraw(hetcomm_endpoint* endpoint, const hetcomm_token* token) {
  return guarded([&] { endpoint_of(endpoint).withdraw(token_of(token)); });
}

hetcomm_status hetcomm_endpoint_attach(hetcomm_endpoint* endpoint, const hetcomm_token* token,
                                       hetcomm_remote** remote) {
  return create_remote(endpoint, remote, [&](Endpoint& own) { return own.attach(token_of(token)); });
}

hetcomm_status hetcomm_endpoint_remote(hetcomm_endpoint* endpoint, size_t index, hetcomm_remote** remote) {
  return create_remote(endpoint, remote, [&](Endpoint& own) { return own.remote(index); });
}

hetcomm_status hetcomm_write(const hetcomm_remote* remote, uint64_t at, const void* data, size_t size,
                             hetcomm_timeout timeout, hetcomm_result* result) {
  return transfer_on(remote, result,
                     [&](const Remote& own) { return own.write(at, Block(data, size), timeout_of(timeout)); });
}

hetcomm_status hetcomm_read(const hetcomm_remote* remote, uint64_t at, void* data, size_t size, hetcomm_timeout timeout,
                            hetcomm_result* result) {
  return transfer_on(remote, result,
                     [&](const Remote& own) { return own.read(at, Block(data, size), timeout_of(timeout)); });
}

hetcomm_status hetcomm_write_blocks(const hetcomm_remote* remote, uint64_t at, const hetcomm_block* blocks,
                                    size_t count, hetcomm_timeout timeout, hetcomm_result* result) {
  return transfer_on(remote, result, [&](const Remote& own) {
    return own.write(at, BlockList(blocks, count).span(), timeout_of(timeout));
  });
}

hetcomm_status hetcomm_read_blocks(const hetcomm_remote* remote, uint64_t at, const hetcomm_block* blocks, size_t count,
                                   hetcomm_timeout timeout, hetcomm_result* result) {
  return transfer_on(remote, result, [&](const Remote& own) {
    return own.read(at, BlockList(blocks, count).span(), timeout_of(timeout));
  });
}

hetcomm_status hetcomm_atomic(const hetcomm_remote* remote, uint64_t at, int32_t operation, uint64_t value,
                              uint64_t expected, hetcomm_timeout timeout, hetcomm_result* result) {
  return transfer_on(remote, result, [&](const Remote& own) {
    return own.atomic(at, atomic_of(operation, value, expected), timeout_of(timeout));
  });
}

hetcomm_status hetcomm_remote_direct(const hetcomm_remote* remote, void** data, uint64_t* size) {
  return guarded([&] {
    const Remote& own = use(remote, "remote").remote;
    tell(data, own.direct().data());
    tell(size, own.size());
  });
}

hetcomm_status hetcomm_remote_view(const hetcomm_remote* remote, const void** data, uint64_t* size) {
  return guarded([&] {
    const Remote& own = use(remote, "remote").remote;
    tell(data, own.view().data());
    tell(size, own.size());
  });
}

hetcomm_status hetcomm_remote_destroy(hetcomm_remote* remote) { return destroy(remote, "remote"); }
