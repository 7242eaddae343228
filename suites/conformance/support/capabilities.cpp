#include "support/capabilities.hpp"

#include <map>

#include "support/area.hpp"
#include "support/peer.hpp"

namespace hetcomm::conformance {
namespace {

const Capabilities& declared(Delivery delivery) {
  static std::map<std::pair<const Transport*, Delivery>, Capabilities> known;
  const std::pair key(current().transport, delivery);
  if (!known.contains(key)) known[key] = make_pair(usable({.delivery = delivery})).accepted.capabilities();
  return known[key];
}

// Either side may be the one to notice, and either before or after they meet.
void set_up_must_be_refused(const Options& chosen) {
  must_throw(Status::unsupported, [&] {
    Listener listener(fresh_address(), chosen);
    const std::string address = listener.address();
    const auto connector =
        in_background([&] { must_throw(Status::unsupported, [&] { (void)connect(address, chosen, patience); }); });
    (void)listener.accept(patience);
  });
}

void calls_must_be_refused(Feature feature) {
  const Area area(64);
  Pair pair = make_pair();
  if (feature == Feature::one_sided) {
    must_throw(Status::unsupported, [&] { (void)pair.accepted.expose(area.buffer(), Access::read); });
    must_throw(Status::unsupported, [&] { (void)pair.accepted.attach(Token()); });
    must_throw(Status::unsupported, [&] { (void)pair.accepted.remote(0); });
  } else if (feature == Feature::atomics) {
    const Remote remote = pair.connected.attach(pair.accepted.expose(area.buffer(), Access::read_write));
    must(remote.atomic(0, AtomicOp::add(1), patience), Status::unsupported);
  } else if (feature == Feature::notes) {
    must(pair.accepted.send(area.block(), patience, 1), Status::unsupported);
  }
}

[[noreturn]] void skip(Feature feature) { throw Unsupported("no " + std::string(to_string(feature))); }

}  // namespace

void require_capabilities() {
  const Delivery delivery = current().delivery;
  if (delivery != Delivery::natural) {
    const Feature feature = delivery == Delivery::reliable ? Feature::reliable : Feature::unreliable;
    if (!declared(Delivery::natural).has(feature)) {
      set_up_must_be_refused(usable({.delivery = delivery}));
      skip(feature);
    }
  }
  for (const Feature feature : current().check->scope.needs) {
    if (declared(delivery).has(feature)) continue;
    set_up_must_be_refused(usable({.delivery = delivery, .require = {feature}}));
    calls_must_be_refused(feature);
    skip(feature);
  }
}

}  // namespace hetcomm::conformance
