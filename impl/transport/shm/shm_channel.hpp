#pragma once

#include <memory>

#include "channel/channel.hpp"
#include "transport/shm/link.hpp"

namespace hetcomm::detail::shm {

std::unique_ptr<Channel> make_channel(Link link, Delivery delivery);

}  // namespace hetcomm::detail::shm
