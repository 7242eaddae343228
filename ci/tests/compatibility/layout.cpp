// What the headers' inline code builds into a program. A change to any of it needs a new soname, which a new minor
// version gives; the numbers below are then those of that version.
#include <cstddef>

#include <hetcomm/hetcomm.hpp>

namespace hetcomm {

static_assert(HETCOMM_VERSION_MAJOR == 1 && HETCOMM_VERSION_MINOR == 1);

static_assert(sizeof(Block) == 32 && sizeof(Blocks) == 48 && sizeof(Buffer) == 48 && sizeof(Memory) == 40);
static_assert(sizeof(Request) == 8 && sizeof(Remote) == 32 && sizeof(Endpoint) == 16 && sizeof(Listener) == 16);
static_assert(sizeof(Connector) == 16 && sizeof(Poller) == 16 && sizeof(Poller::Event) == 32);
static_assert(sizeof(Peer) == 40 && sizeof(ListenerStats) == 72);
static_assert(sizeof(Result) == 24 && sizeof(Ready) == 32 && sizeof(Token) == 64 && sizeof(AtomicOp) == 24);
static_assert(sizeof(Options) == 104 && sizeof(Capabilities) == 80 && sizeof(Stats) == 192 &&
              sizeof(LastingBlocks) == 24);

static_assert(offsetof(detail::Ending, finished) == 4 && offsetof(detail::Ending, route) == 5 &&
              offsetof(detail::Ending, status) == 6 && offsetof(detail::Ending, bytes) == 8);
static_assert(offsetof(detail::RequestHead, ending) == 8 && offsetof(detail::RequestHead, ticket) == 16);

}  // namespace hetcomm
