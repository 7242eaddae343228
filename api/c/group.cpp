// Groups.
#include "arguments.hpp"
#include "handles.hpp"
#include "options.hpp"

using namespace hetcomm;
using namespace hetcomm::c;

namespace {

/// It keeps the group, for a request or a remote that is asking it for a reason.
std::shared_ptr<Endpoint> peer_of(const std::shared_ptr<Group>& group, std::size_t rank) {
  return {group, &group->peer(rank)};
}

}  // namespace

hetcomm_status hetcomm_group_create(size_t rank, const char* const* addresses, size_t count,
                                    const hetcomm_options* options, hetcomm_timeout timeout, hetcomm_group** group) {
  return create(group, "group", [&] {
    return Object<hetcomm_group>{
        std::make_shared<Group>(rank, addresses_of(addresses, count), options_of(options), timeout_of(timeout)),
        std::vector<hetcomm_endpoint*>(count)};
  });
}

hetcomm_status hetcomm_group_rank(const hetcomm_group* group, size_t* rank, size_t* size) {
  return guarded([&] {
    const Group& own = *use(group, "group").group;
    tell(rank, own.rank());
    tell(size, own.size());
  });
}

hetcomm_status hetcomm_group_peer(hetcomm_group* group, size_t rank, hetcomm_endpoint** endpoint) {
  return guarded([&] {
    *required(endpoint, "endpoint") = nullptr;
    Object<hetcomm_group>& own = use(group, "group");
    const std::shared_ptr<Endpoint> peer = peer_of(own.group, rank);
    hetcomm_endpoint*& handle = own.peers[rank];
    if (handle == nullptr) handle = make<hetcomm_endpoint>([&] { return Object<hetcomm_endpoint>{peer, true}; });
    *endpoint = handle;
  });
}

hetcomm_status hetcomm_group_barrier(hetcomm_group* group, hetcomm_timeout timeout) try {
  const Status status = use(group, "group").group->barrier(timeout_of(timeout));
  if (status == Status::ok) return HETCOMM_OK;
  if (status == Status::timed_out)
    return fail(status, "not every rank reached the barrier in time; call it again to go on waiting");
  return fail(status, "the barrier failed: a rank has ended, or one of the writes before it was lost");
} catch (...) {
  return fail_as_thrown();
}

hetcomm_status hetcomm_group_allocate(hetcomm_group* group, size_t size, hetcomm_timeout timeout,
                                      hetcomm_buffer** local, hetcomm_remote** remotes, size_t count) {
  return guarded([&] {
    *required(local, "local") = nullptr;
    const std::shared_ptr<Group>& own = use(group, "group").group;
    if (count != own->size()) reject("count", "is not the size of the group");
    const std::span list = list_of(remotes, count, "remotes");
    std::ranges::fill(list, nullptr);
    const GroupBuffer all = own->allocate(size, timeout_of(timeout));
    try {
      for (std::size_t rank = 0; rank < count; ++rank) {
        list[rank] = make<hetcomm_remote>([&] {
          return Object<hetcomm_remote>{all.remotes[rank], rank != own->rank() ? peer_of(own, rank) : nullptr};
        });
      }
      *local = make<hetcomm_buffer>([&] { return Object<hetcomm_buffer>{all.local}; });
    } catch (...) {
      for (hetcomm_remote*& remote : list) destroy(std::exchange(remote, nullptr), "remotes[i]");
      throw;
    }
  });
}

hetcomm_status hetcomm_group_destroy(hetcomm_group* group) {
  if (const auto* const own = find<hetcomm_group>(group)) {
    for (hetcomm_endpoint* const peer : own->peers) destroy(peer, "endpoint");
  }
  return destroy(group, "group");
}
