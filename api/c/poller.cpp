// Pollers.
#include "arguments.hpp"
#include "handles.hpp"

using namespace hetcomm;
using namespace hetcomm::c;

namespace {

template <class Call>
void visit_source(const void* source, Call call) {
  if (auto* const own = find<hetcomm_request>(source)) return call(own->request);
  if (auto* const own = find<hetcomm_listener>(source)) return call(own->listener);
  if (auto* const own = find<hetcomm_connector>(source)) return call(own->connector);
  if (auto* const own = find<hetcomm_subscriber>(source)) return call(own->subscriber);
  reject("source", "is not a request, listener, connector or subscriber, or has been destroyed");
}

}  // namespace

hetcomm_status hetcomm_poller_create(hetcomm_poller** poller) {
  return create(poller, "poller", [] { return Object<hetcomm_poller>{Poller()}; });
}

hetcomm_status hetcomm_poller_add(hetcomm_poller* poller, void* source, uint64_t key) {
  return guarded([&] {
    Poller& own = use(poller, "poller").poller;
    visit_source(source, [&](auto& added) { own.add(added, key); });
  });
}

hetcomm_status hetcomm_poller_remove(hetcomm_poller* poller, void* source) {
  return guarded([&] {
    Poller& own = use(poller, "poller").poller;
    visit_source(source, [&](auto& removed) { own.remove(removed); });
  });
}

hetcomm_status hetcomm_poller_wait(hetcomm_poller* poller, hetcomm_event* events, size_t capacity,
                                   hetcomm_timeout timeout, size_t* count) {
  return guarded([&] {
    *required(count, "count") = 0;
    required(events, "events");
    if (capacity == 0) reject("capacity", "is zero");
    std::array<Poller::Event, 64> ready;
    const std::span room = std::span(ready).first(std::min(capacity, ready.size()));
    *count = use(poller, "poller").poller.wait(room, timeout_of(timeout));
    std::ranges::transform(room.first(*count), events, [](const Poller::Event& event) {
      return hetcomm_event{event.key, result_of(event.result)};
    });
  });
}

hetcomm_status hetcomm_poller_fd(const hetcomm_poller* poller, int* fd) {
  return guarded([&] {
    required(fd, "fd");
    *fd = use(poller, "poller").poller.fd();
    if (*fd < 0) throw Error(Status::failed, "this forked child has no descriptor to spare for the poller");
  });
}

// It throws nothing, since that would allocate in a signal handler.
hetcomm_status hetcomm_poller_wake(hetcomm_poller* poller) {
  auto* const own = find<hetcomm_poller>(poller);
  if (own == nullptr) return fail(Status::invalid_argument, "`poller` is null, is not a poller, or has been destroyed");
  own->poller.wake();
  return HETCOMM_OK;
}

hetcomm_status hetcomm_poller_destroy(hetcomm_poller* poller) { return destroy(poller, "poller"); }
