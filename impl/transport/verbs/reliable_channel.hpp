#pragma once

#include <memory>

#include "access/streams.hpp"
#include "channel/channel.hpp"
#include "transport/ip/lifeline.hpp"
#include "transport/verbs/link.hpp"

namespace hetcomm::detail::verbs {

/// A channel to a hetcomm peer over a connected RC queue pair.
std::unique_ptr<Channel> make_reliable_channel(std::shared_ptr<Link> link, Lifeline lifeline, AccessStreams streams);

}  // namespace hetcomm::detail::verbs
