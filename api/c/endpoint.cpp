// Messages, and the state of an endpoint.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "arguments.hpp"
#include "handles.hpp"

using namespace hetcomm;
using namespace hetcomm::c;

namespace {

template <class Call>
[[gnu::always_inline]] inline hetcomm_status transfer_on(hetcomm_endpoint* handle, hetcomm_result* result, Call call) {
  return transfer(result, [&](auto store) {
    Endpoint& endpoint = endpoint_of(handle);
    return explained(store(call(endpoint)), &endpoint);
  });
}

}  // namespace

hetcomm_status hetcomm_send(hetcomm_endpoint* endpoint, const void* data, size_t size, uint32_t note,
                            hetcomm_timeout timeout, hetcomm_result* result) {
  return transfer_on(endpoint, result,
                     [&](Endpoint& own) { return own.send(Block(data, size), timeout_of(timeout), note); });
}

hetcomm_status hetcomm_recv(hetcomm_endpoint* endpoint, void* data, size_t size, hetcomm_timeout timeout,
                            hetcomm_result* result) {
  return transfer_on(endpoint, result, [&](Endpoint& own) { return own.recv(Block(data, size), timeout_of(timeout)); });
}

hetcomm_status hetcomm_send_blocks(hetcomm_endpoint* endpoint, const hetcomm_block* blocks, size_t count, uint32_t note,
                                   hetcomm_timeout timeout, hetcomm_result* result) {
  return transfer_on(endpoint, result, [&](Endpoint& own) {
    return own.send(BlockList(blocks, count).span(), timeout_of(timeout), note);
  });
}

hetcomm_status hetcomm_recv_blocks(hetcomm_endpoint* endpoint, const hetcomm_block* blocks, size_t count,
                                   hetcomm_timeout timeout, hetcomm_result* result) {
  return transfer_on(endpoint, result,
                     [&](Endpoint& own) { return own.recv(BlockList(blocks, count).span(), timeout_of(timeout)); });
}

hetcomm_status hetcomm_recv_whole(hetcomm_endpoint* endpoint, void** data, size_t* capacity, hetcomm_timeout timeout,
                                  hetcomm_result* result) {
  return transfer_on(endpoint, result, [&](Endpoint& own) {
    required(data, "data");
    required(capacity, "capacity");
    const std::size_t head = *data != nullptr ? *capacity : 0;
    std::vector<std::byte> rest;
    Result got = own.recv_whole(Block(*data, head), rest, timeout_of(timeout));
    if (!got || rest.empty()) return got;
    if (void* const enlarged = std::realloc(*data, head + rest.size())) {
      std::ranges::copy(rest, static_cast<std::byte*>(enlarged) + head);
      *data = enlarged;
      *capacity = head + rest.size();
    } else {
      got.status = Status::truncated;
    }
    return got;
  });
}

hetcomm_status hetcomm_peek(hetcomm_endpoint* endpoint, hetcomm_timeout timeout, hetcomm_result* result) {
  return transfer_on(endpoint, result, [&](Endpoint& own) { return own.peek(timeout_of(timeout)); });
}

hetcomm_status hetcomm_claim(hetcomm_endpoint* endpoint, const hetcomm_block* own, hetcomm_block* claimed) {
  return guarded([&] {
    required(claimed, "claimed");
    const Block fallback = block_of(*required(own, "own"));
    const std::span<std::byte> bytes = endpoint_of(endpoint).claim(fallback).bytes();
    *claimed =
        bytes.data() == fallback.bytes().data() ? *own : hetcomm_block{.data = bytes.data(), .size = bytes.size()};
  });
}

hetcomm_status hetcomm_flush(hetcomm_endpoint* endpoint, hetcomm_timeout timeout) {
  return transfer_on(endpoint, nullptr, [&](Endpoint& own) { return Result{own.flush(timeout_of(timeout))}; });
}

hetcomm_status hetcomm_endpoint_capabilities(const hetcomm_endpoint* endpoint, hetcomm_capabilities* capabilities) {
  return guarded([&] {
    const Capabilities& from = endpoint_of(endpoint).capabilities();
    hetcomm_capabilities to{.max_message = from.max_message, .delivery = static_cast<int32_t>(from.delivery)};
    copy_text(from.transport, to.transport, sizeof to.transport);
    static_assert(sizeof from.features <= sizeof to.features);
    std::memcpy(to.features, from.features.data(), sizeof from.features);
    write_structure(to, capabilities, "capabilities");
  });
}

hetcomm_status hetcomm_endpoint_peer(const hetcomm_endpoint* endpoint, hetcomm_peer* peer) {
  return guarded([&] {
    const Peer from = endpoint_of(endpoint).peer();
    hetcomm_peer to{.pid = from.pid, .uid = from.uid};
    copy_text(from.address, to.address, sizeof to.address);
    write_structure(to, peer, "peer");
  });
}

hetcomm_status hetcomm_endpoint_stats(const hetcomm_endpoint* endpoint, hetcomm_endpoint_counts* counts) {
  return guarded([&] {
    const Stats from = endpoint_of(endpoint).stats();
    hetcomm_endpoint_counts to{.sent = from.sent,
                               .received = from.received,
                               .delivered = from.delivered,
                               .lost = from.lost,
                               .dropped = from.dropped,
                               .writes_lost = from.writes_lost ? 1U : 0U,
                               .bytes_sent = from.bytes_sent,
                               .bytes_received = from.bytes_received};
    static_assert(sizeof from.sent_by_route == sizeof to.sent_by_route);
    std::ranges::copy(from.sent_by_route.counts, to.sent_by_route);
    std::ranges::copy(from.received_by_route.counts, to.received_by_route);
    write_structure(to, counts, "counts");
  });
}

hetcomm_status hetcomm_endpoint_reason(const hetcomm_endpoint* endpoint, char* text, size_t capacity) {
  return guarded([&] { copy_text(endpoint_of(endpoint).reason(), text, capacity); });
}

hetcomm_status hetcomm_endpoint_close(hetcomm_endpoint* endpoint, hetcomm_timeout timeout) try {
  Endpoint& own = endpoint_of(endpoint);
  const Status status = own.close(timeout_of(timeout));
  return status == Status::ok ? HETCOMM_OK : fail(status, own.reason());
} catch (...) {
  return fail_as_thrown();
}

hetcomm_status hetcomm_endpoint_abort(hetcomm_endpoint* endpoint) {
  return guarded([&] { endpoint_of(endpoint).abort(); });
}

hetcomm_status hetcomm_endpoint_destroy(hetcomm_endpoint* endpoint) {
  if (const auto* const object = find<hetcomm_endpoint>(endpoint); object != nullptr && object->is_groups) {
    return fail(Status::invalid_argument, "that endpoint is a group's, and is destroyed with the group");
  }
  return destroy(endpoint, "endpoint");
}
