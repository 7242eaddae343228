#include "options.hpp"

#include <limits>

#include "arguments.hpp"
#include "handles.hpp"

namespace hetcomm::c {
namespace {

template <class Field, class Given>
void set_unless_zero(Field& field, Given given) {
  if (given != Given{}) field = given;
}

void require_zero(std::int32_t reserved) {
  if (reserved != 0) reject("reserved", "must be zero; initialise the whole structure");
}

/// The fields that endpoints and both ends of a topic have.
template <class To, class From>
To common_options(const From& from) {
  To to;
  set_unless_zero(to.secret, from.secret);
  if (from.peer_timeout != 0) to.peer_timeout = timeout_of(from.peer_timeout);
  to.waiting = enumerator(from.waiting, Waiting::sleep, "waiting");
  to.priority = enumerator(from.priority, Priority::bulk, "priority");
  to.any_user = from.any_user != 0;
  to.realtime = from.realtime != 0;
  return to;
}

}  // namespace

Memory memory_of(const hetcomm_memory* memory) {
  const hetcomm_memory from = read_structure(memory, "memory");
  if (from.device > std::numeric_limits<unsigned>::max()) reject("device", "is out of range");
  Memory to{.device = static_cast<unsigned>(from.device)};
  set_unless_zero(to.kind, from.kind);
  set_unless_zero(to.match, from.match);
  return to;
}

Options options_of(const hetcomm_options* options) {
  const hetcomm_options from = read_structure(options, "options");
  require_zero(from.reserved);
  auto to = common_options<Options>(from);
  for (const hetcomm_listed_buffer& listed : list_of(from.buffers, from.buffer_count, "buffers")) {
    require_zero(listed.reserved);
    to.buffers.push_back(
        {use(listed.buffer, "buffers[i].buffer").buffer, enumerator(listed.access, Access::read_write, "access")});
  }
  for (std::int32_t bit = 0; bit < 64; ++bit) {
    if ((from.require >> bit & 1) != 0) to.require.push_back(enumerator(bit, Feature::realtime, "require"));
  }
  to.delivery = enumerator(from.delivery, Delivery::unreliable, "delivery");
  to.progress = enumerator(from.progress, Progress::thread, "progress");
  set_unless_zero(to.depth, from.depth);
  to.partial_receives = from.partial_receives != 0;
  to.coalesce = from.coalesce != 0;
  return to;
}

PublisherOptions options_of(const hetcomm_publisher_options* options) {
  const hetcomm_publisher_options from = read_structure(options, "options");
  auto to = common_options<PublisherOptions>(from);
  to.size = from.size;
  to.memory = memory_of(from.memory);
  to.when_full = enumerator(from.when_full, WhenFull::skip, "when_full");
  set_unless_zero(to.datagram_rate, from.datagram_rate);
  set_unless_zero(to.slots, from.slots);
  set_unless_zero(to.max_subscribers, from.max_subscribers);
  set_unless_zero(to.max_held, from.max_held);
  return to;
}

SubscriberOptions options_of(const hetcomm_subscriber_options* options) {
  const hetcomm_subscriber_options from = read_structure(options, "options");
  auto to = common_options<SubscriberOptions>(from);
  set_unless_zero(to.max_size, from.max_size);
  to.memory = memory_of(from.memory);
  to.keep = enumerator(from.keep, Keep::newest, "keep");
  to.from_last = from.from_last != 0;
  return to;
}

}  // namespace hetcomm::c

using namespace hetcomm;
using namespace hetcomm::c;

hetcomm_status hetcomm_configure_library_thread(const hetcomm_thread_options* options) {
  return guarded([&] {
    const hetcomm_thread_options from = read_structure(options, "options");
    require_zero(from.reserved);
    ThreadOptions to{.priority = from.priority};
    if (from.cpu != nullptr) to.cpu = *from.cpu;
    configure_library_thread(to);
  });
}
