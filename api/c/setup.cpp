// Listening and connecting.
#include <optional>

#include "arguments.hpp"
#include "handles.hpp"
#include "options.hpp"

using namespace hetcomm;
using namespace hetcomm::c;

namespace {

Object<hetcomm_endpoint> object_of(Endpoint endpoint) { return {std::make_shared<Endpoint>(std::move(endpoint))}; }

/// The whole of a call that may have no endpoint yet.
template <class Try>
hetcomm_status try_creating(hetcomm_endpoint** out, Try attempt) {
  return guarded([&] {
    *required(out, "endpoint") = nullptr;
    if (std::optional<Endpoint> endpoint = attempt()) {
      *out = make<hetcomm_endpoint>([&] { return object_of(std::move(*endpoint)); });
    }
  });
}

}  // namespace

hetcomm_status hetcomm_listener_create(const char* address, const hetcomm_options* options,
                                       hetcomm_listener** listener) {
  return create(listener, "listener",
                [&] { return Object<hetcomm_listener>{Listener(required(address, "address"), options_of(options))}; });
}

hetcomm_status hetcomm_listener_address(const hetcomm_listener* listener, char* text, size_t capacity) {
  return guarded([&] { copy_text(use(listener, "listener").listener.address(), text, capacity); });
}

hetcomm_status hetcomm_listener_accept(hetcomm_listener* listener, hetcomm_timeout timeout,
                                       hetcomm_endpoint** endpoint) {
  return create(endpoint, "endpoint",
                [&] { return object_of(use(listener, "listener").listener.accept(timeout_of(timeout))); });
}

hetcomm_status hetcomm_listener_try_accept(hetcomm_listener* listener, hetcomm_endpoint** endpoint) {
  return try_creating(endpoint, [&] { return use(listener, "listener").listener.try_accept(); });
}

hetcomm_status hetcomm_listener_abort(hetcomm_listener* listener) {
  return guarded([&] { use(listener, "listener").listener.abort(); });
}

hetcomm_status hetcomm_listener_stats(const hetcomm_listener* listener, hetcomm_listener_counts* counts) {
  return guarded([&] {
    const ListenerStats stats = use(listener, "listener").listener.stats();
    write_structure({.accepted = stats.accepted,
                     .refused = stats.refused,
                     .not_hetcomm = stats.not_hetcomm,
                     .wrong_version = stats.wrong_version,
                     .wrong_secret = stats.wrong_secret,
                     .wrong_user = stats.wrong_user,
                     .disagreed = stats.disagreed,
                     .unfinished = stats.unfinished,
                     .failed = stats.failed},
                    counts, "counts");
  });
}

hetcomm_status hetcomm_listener_destroy(hetcomm_listener* listener) { return destroy(listener, "listener"); }

hetcomm_status hetcomm_connect(const char* address, const hetcomm_options* options, hetcomm_timeout timeout,
                               hetcomm_endpoint** endpoint) {
  return create(endpoint, "endpoint", [&] {
    return object_of(connect(required(address, "address"), options_of(options), timeout_of(timeout)));
  });
}

hetcomm_status hetcomm_connector_create(const char* address, const hetcomm_options* options, hetcomm_timeout timeout,
                                        hetcomm_connector** connector) {
  return create(connector, "connector", [&] {
    return Object<hetcomm_connector>{Connector(required(address, "address"), options_of(options), timeout_of(timeout))};
  });
}

hetcomm_status hetcomm_connector_try_connect(hetcomm_connector* connector, hetcomm_endpoint** endpoint) {
  return try_creating(endpoint, [&] { return use(connector, "connector").connector.try_connect(); });
}

hetcomm_status hetcomm_connector_abort(hetcomm_connector* connector) {
  return guarded([&] { use(connector, "connector").connector.abort(); });
}

hetcomm_status hetcomm_connector_destroy(hetcomm_connector* connector) { return destroy(connector, "connector"); }
