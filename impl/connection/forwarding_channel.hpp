#pragma once

#include <memory>
#include <utility>

#include "channel/channel.hpp"

namespace hetcomm::detail {

/// The base of what is written once for all transports: it passes each call on to the channel that it owns.
class ForwardingChannel : public Channel {
 public:
  explicit ForwardingChannel(std::unique_ptr<Channel> inner) noexcept : inner_(std::move(inner)) {}

  void prepare(Region& region) override { inner_->prepare(region); }
  void prepare(Operation& op) override { inner_->prepare(op); }
  void start_send(Operation& op) noexcept override { inner_->start_send(op); }
  void start_recv(Operation& op) noexcept override { inner_->start_recv(op); }
  void start_access(AccessOperation& op) noexcept override { inner_->start_access(op); }
  bool cancel(Operation& op) noexcept override { return inner_->cancel(op); }
  void abandon(Operation& op) noexcept override { inner_->abandon(op); }
  bool relocate(Operation& op, std::span<const Block> copy) noexcept override { return inner_->relocate(op, copy); }
  [[nodiscard]] bool maps_memory() const noexcept override { return inner_->maps_memory(); }
  bool may_bypass(Operation& op) noexcept override { return inner_->may_bypass(op); }
  bool reaches(AccessOperation& op) noexcept override { return inner_->reaches(op); }
  bool follow_stages() noexcept override { return inner_->follow_stages(); }
  Block claim(Block own) noexcept override { return inner_->claim(own); }
  bool progress() noexcept override { return inner_->progress(); }
  [[nodiscard]] unsigned polls_per_check() const noexcept override { return inner_->polls_per_check(); }
  void check_liveness() noexcept override { inner_->check_liveness(); }
  bool arm(os::PollSet& set) noexcept override { return inner_->arm(set); }
  void disarm() noexcept override { inner_->disarm(); }
  Status status() noexcept override { return inner_->status(); }
  Report report() noexcept override { return inner_->report(); }
  bool flushed() noexcept override { return inner_->flushed(); }
  bool take_refusal() noexcept override { return inner_->take_refusal(); }
  void stop_receiving() noexcept override { inner_->stop_receiving(); }
  bool drained() noexcept override { return inner_->drained(); }
  void say_goodbye() noexcept override { inner_->say_goodbye(); }
  void hang_up() noexcept override { inner_->hang_up(); }
  void end(Status status) noexcept override { inner_->end(status); }
  [[nodiscard]] bool serves_when_polled() const noexcept override { return inner_->serves_when_polled(); }
  bool expose(Region& region, Grant& grant) override { return inner_->expose(region, grant); }
  void withdraw(const Grant& grant) noexcept override { inner_->withdraw(grant); }
  std::unique_ptr<PeerMapping> attach(const Grant& grant) override { return inner_->attach(grant); }
  bool expose_to_devices(Region& region, Grant& grant) override { return inner_->expose_to_devices(region, grant); }
  std::unique_ptr<PeerMapping> attach_for_devices(const Grant& grant) override {
    return inner_->attach_for_devices(grant);
  }
  os::Fd take_answering_stream() override { return inner_->take_answering_stream(); }
  os::Fd take_asking_stream() override { return inner_->take_asking_stream(); }

 protected:
  [[nodiscard]] Channel& inner() const noexcept { return *inner_; }

 private:
  std::unique_ptr<Channel> inner_;
};

}  // namespace hetcomm::detail
