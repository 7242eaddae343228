#pragma once

#include <map>

#include "engine/library_thread.hpp"
#include "topic/forwarder.hpp"

namespace hetcomm::detail::topic {

/// What a publisher does on the library's thread: it admits subscribers, sees them go, and runs the forwarders. It has
/// a lock of its own, so `loan` and `publish` never wait for the network. That is taken before the ring's.
class Server final : public Source {
 public:
  /// Binds the addresses. Throws Error.
  Server(std::shared_ptr<FrameRing> ring, std::span<const std::string> addresses, const PublisherOptions& options);
  ~Server() override;

  [[nodiscard]] const std::vector<std::string>& addresses() const noexcept { return addresses_; }

  // These take the lock themselves.

  /// Throws Error.
  void start();
  /// For a ring that has ended. It says what `Publisher::close` does. With `aborts`, it ends the calls of other
  /// threads.
  Status stop(Timeout timeout, bool aborts) noexcept;

  bool poll() noexcept override;

 private:
  struct Client;
  class Job;

  bool arm(os::PollSet& set) noexcept override;

  Client& add_client(Endpoint endpoint);
  void add_group(const std::string& address, const Options& options);
  void accept(Listener& listener);
  void handle(Client& client, std::uint32_t what, const Result& result);
  Terms admit(Client& client, const Hello& hello);
  [[nodiscard]] bool reads_in_place(const Client& client, const Hello& hello) const;
  [[nodiscard]] bool is_drained() const noexcept;
  void note_cut(const Client& client, Status status) noexcept;

  const std::shared_ptr<FrameRing> ring_;
  const Hello::Kind kind_;
  const std::uint64_t datagram_rate_;
  const Timeout peer_timeout_;
  std::vector<std::string> addresses_;
  Poller poller_;
  std::vector<Listener> listeners_;
  std::map<std::uint32_t, std::shared_ptr<Client>> clients_;  // By their numbers, which rise.
  std::uint32_t last_number_ = 0;
  std::unique_ptr<LibraryThread> thread_;
  Watch* job_ = nullptr;
  bool is_stopped_ = false;
  Status outcome_ = Status::ok;
};

}  // namespace hetcomm::detail::topic
