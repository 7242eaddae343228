#include "worker/peers.hpp"

#include <fcntl.h>

namespace hetbench {

Descriptor own_output() { return {fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "dup"}; }

void Controller::tell(const protocol::Message& message) {
  const std::scoped_lock lock(writing_);
  if (!protocol::send(output_.get(), message)) _exit(0);
}

protocol::Message Controller::listen() {
  const std::scoped_lock lock(reading_);
  for (;;) {
    if (auto message = reader_.next()) return std::move(*message);
    if (!reader_.fill(STDIN_FILENO)) _exit(0);
  }
}

std::vector<std::string> Controller::exchange(const std::string& value) {
  tell(protocol::Exchange{{value}});
  return std::get<protocol::Exchange>(listen()).values;
}

std::string Controller::swap_with(std::size_t rank, const std::string& value) {
  tell(protocol::Swap{rank, {{value}}});
  return std::get<protocol::Swap>(listen()).bytes.values.at(0);
}

std::vector<std::string> Siblings::exchange(const std::string& value) {
  shared_.values[rank_] = value;
  shared_.barrier.arrive_and_wait();
  std::vector<std::string> all = shared_.values;
  shared_.barrier.arrive_and_wait();
  return all;
}

std::string Siblings::swap_with(std::size_t rank, const std::string& value) {
  std::unique_lock lock(shared_.mutex);
  shared_.swaps.emplace(std::pair(rank_, rank), value);
  shared_.posted.notify_all();
  const std::pair wanted(rank, rank_);
  shared_.posted.wait(lock, [&] { return shared_.swaps.contains(wanted); });
  return shared_.swaps.extract(shared_.swaps.lower_bound(wanted)).mapped();
}

}  // namespace hetbench
