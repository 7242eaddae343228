// The parsers need the contenders' names. Their adapters would take minutes to compile, and are never called.
#include "contenders/adapter.hpp"

namespace hetbench {

extern const Adapter batched_sockets_adapter{}, floor_adapter{}, hetcomm_adapter{}, hetcomm_blocking_adapter{},
    hetcomm_each_adapter{}, hetcomm_topic_adapter{}, sockets_adapter{}, spsc_queue_adapter{};

}  // namespace hetbench
