// A rank's ways to the other ranks.
#pragma once

#include <barrier>
#include <condition_variable>
#include <mutex>

#include "contenders/posix.hpp"
#include "worker/protocol.hpp"

namespace hetbench {

/// The line to the controller, and through it to the other ranks. The process ends when the line does.
class Controller : public Peers {
 public:
  explicit Controller(Descriptor output) : output_(std::move(output)) {}

  void tell(const protocol::Message& message);
  protocol::Message listen();

  std::vector<std::string> exchange(const std::string& value) override;
  std::string swap_with(std::size_t rank, const std::string& value) override;

 private:
  Descriptor output_;
  protocol::Reader reader_;
  std::mutex writing_, reading_;
};

/// A copy of the standard output.
Descriptor own_output();

/// One rank's way to the others, when all are threads.
class Siblings : public Peers {
 public:
  struct Shared {
    explicit Shared(std::size_t ranks) : barrier(static_cast<std::ptrdiff_t>(ranks)), values(ranks) {}
    std::barrier<> barrier;
    std::vector<std::string> values;
    std::mutex mutex;
    std::condition_variable posted;
    std::multimap<std::pair<std::size_t, std::size_t>, std::string> swaps;  ///< By sender and receiver, oldest first.
  };

  Siblings(Shared& shared, std::size_t rank) : shared_(shared), rank_(rank) {}

  std::vector<std::string> exchange(const std::string& value) override;
  std::string swap_with(std::size_t rank, const std::string& value) override;

 private:
  Shared& shared_;
  std::size_t rank_;
};

}  // namespace hetbench
