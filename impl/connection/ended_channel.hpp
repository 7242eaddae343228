#pragma once

#include "channel/channel.hpp"

namespace hetcomm::detail {

/// Stands in for a connection that has been freed, or that is a forked child's copy.
class EndedChannel final : public Channel {
 public:
  void start_send(Operation& op) noexcept override { op.finish(status_); }
  void start_recv(Operation& op) noexcept override { op.finish(status_); }
  void start_access(AccessOperation& op) noexcept override { op.finish(status_); }
  bool cancel(Operation& /*op*/) noexcept override { return false; }
  bool progress() noexcept override { return false; }
  bool arm(os::PollSet& /*set*/) noexcept override { return true; }
  Status status() noexcept override { return status_; }
  Report report() noexcept override { return report_; }
  bool drained() noexcept override { return true; }
  void end(Status status) noexcept override { status_ = status; }

  void keep(const Report& last) noexcept { report_ = last; }

 private:
  Status status_ = Status::closed;
  Report report_;
};

}  // namespace hetcomm::detail
