#pragma once

#include <array>
#include <csignal>

namespace hetcomm::os {

/// Puts back, when it ends, each signal handler that was replaced meanwhile. Some vendors' libraries install their own.
class KeptSignalHandlers {
 public:
  KeptSignalHandlers() noexcept {
    for (int signal = 1; signal < NSIG; ++signal) ::sigaction(signal, nullptr, &before_[signal]);
  }
  KeptSignalHandlers(const KeptSignalHandlers&) = delete;
  KeptSignalHandlers& operator=(const KeptSignalHandlers&) = delete;

  ~KeptSignalHandlers() {
    for (int signal = 1; signal < NSIG; ++signal) {
      struct sigaction now{};
      if (::sigaction(signal, nullptr, &now) == 0 && now.sa_handler != before_[signal].sa_handler) {
        ::sigaction(signal, &before_[signal], nullptr);
      }
    }
  }

 private:
  std::array<struct sigaction, NSIG> before_{};
};

}  // namespace hetcomm::os
