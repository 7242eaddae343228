// What each handle stands for, and the checked ways between the two.
#pragma once

#include <memory>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include <hetcomm/group.hpp>
#include <hetcomm/hetcomm.h>
#include <hetcomm/topic.hpp>

#include "errors.hpp"
#include "pool.hpp"

namespace hetcomm::c {

template <class Handle>
struct Object;

// clang-format off
template <> struct Object<hetcomm_buffer> { Buffer buffer; };
template <> struct Object<hetcomm_connector> { Connector connector; };
template <> struct Object<hetcomm_listener> { Listener listener; };
template <> struct Object<hetcomm_loan> { Loan loan; };
template <> struct Object<hetcomm_poller> { Poller poller; };
template <> struct Object<hetcomm_sample> { Sample sample; };
template <> struct Object<hetcomm_publisher> { Publisher publisher; Pool::Reservation loans; };
template <> struct Object<hetcomm_subscriber> { Subscriber subscriber; Pool::Reservation samples; };
template <> struct Object<hetcomm_endpoint> { std::shared_ptr<Endpoint> endpoint; bool is_groups = false; };
template <> struct Object<hetcomm_group> { std::shared_ptr<Group> group; std::vector<hetcomm_endpoint*> peers; };
// These two ask their endpoint, while it lasts, why they failed.
template <> struct Object<hetcomm_remote> { Remote remote; std::weak_ptr<Endpoint> endpoint; };
template <> struct Object<hetcomm_request> { Request request; std::weak_ptr<Endpoint> endpoint; };
// clang-format on

template <class Handle>
inline constinit Pool pool_of{sizeof(Object<Handle>)};

/// Null unless `handle` is a living one of that type.
template <class Handle>
Object<Handle>* find(const void* handle) noexcept {
  return static_cast<Object<Handle>*>(pool_of<Handle>.find(handle));
}

/// Throws Error, which calls it `name`, unless the handle is a living one of its type.
template <class Handle>
Object<Handle>& use(const Handle* handle, const char* name) {
  Object<Handle>* const object = find<Handle>(handle);
  if (object == nullptr) [[unlikely]] {
    reject(name, handle == nullptr ? "is null" : "is not a handle of that type, or has been destroyed");
  }
  return *object;
}

/// A handle to the Object that `build` returns. The slot is taken first, so that nothing is lost for lack of one.
template <class Handle, class Build>
Handle* make(Build build) {
  void* const handle = pool_of<Handle>.acquire();
  try {
    new (pool_of<Handle>.find(handle)) Object<Handle>(build());
  } catch (...) {
    pool_of<Handle>.release(handle);
    throw;
  }
  return static_cast<Handle*>(handle);
}

/// The handle must be a living one.
template <class Handle>
void dispose(Handle* handle) noexcept {
  std::destroy_at(find<Handle>(handle));
  pool_of<Handle>.release(handle);
}

/// The whole of a call that destroys a handle.
template <class Handle>
hetcomm_status destroy(Handle* handle, const char* name) {
  return guarded([&] {
    if (handle == nullptr) return;
    use(handle, name);
    dispose(handle);
  });
}

/// The whole of a call that makes a handle.
template <class Handle, class Build>
hetcomm_status create(Handle** out, const char* name, Build build) {
  return guarded([&] {
    if (out == nullptr) reject(name, "is null");
    *out = nullptr;
    *out = make<Handle>(build);
  });
}

inline Endpoint& endpoint_of(const hetcomm_endpoint* handle) { return *use(handle, "endpoint").endpoint; }

}  // namespace hetcomm::c
