// A channel with no protocol of its own: each message is one send, and its note is the immediate data.
#pragma once

#include <memory>
#include <optional>

#include "channel/channel.hpp"
#include "protocol/lifeline.hpp"
#include "transport/verbs/work_queues.hpp"

namespace hetcomm::detail::verbs {

/// A queue pair with a receive posted for each request that the options allow, and its longest message.
struct PlainQueues {
  /// Throws Error.
  PlainQueues(const Port& port, const Settings& settings, ibv_qp_type type, const Options& options,
              std::optional<std::uint32_t> key = std::nullopt);

  std::uint32_t longest;
  WorkQueues queues;
  /// What must end before the queue pair does, such as its place in a multicast group.
  std::shared_ptr<void> attachment;
};

/// With a lifeline, the peer is hetcomm.
std::unique_ptr<Channel> make_plain_channel(std::shared_ptr<PlainQueues> queues, std::optional<Lifeline> lifeline = {});

}  // namespace hetcomm::detail::verbs
