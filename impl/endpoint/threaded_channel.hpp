#pragma once

#include <memory>

#include "channel/channel.hpp"

namespace hetcomm::detail {

/// `Progress::thread` for any transport: a thread that advances `inner` whenever it has work, and sleeps otherwise.
/// If it throws, `inner` is as it was.
std::unique_ptr<Channel> with_progress_thread(std::unique_ptr<Channel>&& inner);

}  // namespace hetcomm::detail
