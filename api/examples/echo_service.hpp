// Sends every message back to the client that sent it, for echo_server and asio_echo_server.
#pragma once

#include <array>
#include <cstdint>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include <hetcomm/hetcomm.hpp>

/// Receives and sends by turns. Neither waits, so a client that does not read holds up nobody else.
class EchoClient {
 public:
  EchoClient(hetcomm::Endpoint endpoint, hetcomm::Poller& poller, std::uint64_t key)
      : endpoint_(std::move(endpoint)), poller_(poller), key_(key) {
    begin(endpoint_.prepare_recv_whole({}, message_));
  }
  EchoClient(const EchoClient&) = delete;
  EchoClient& operator=(const EchoClient&) = delete;
  /// Closing would wait for a client that has stopped reading.
  ~EchoClient() { endpoint_.abort(); }

  /// Takes the result of one step, and begins the next.
  void advance(const hetcomm::Result& result) {
    is_sending_ = !is_sending_;
    is_sending_ ? begin(endpoint_.prepare_send(message_), result.note)
                : begin(endpoint_.prepare_recv_whole({}, message_));
  }

 private:
  void begin(hetcomm::Request request, std::uint32_t note = 0) {
    request_ = std::move(request);
    poller_.add(request_, key_);
    if (const hetcomm::Status status = request_.start(note); status != hetcomm::Status::ok) {
      throw hetcomm::Error(status, endpoint_.reason());
    }
  }

  std::vector<std::byte> message_;
  hetcomm::Endpoint endpoint_;
  hetcomm::Poller& poller_;
  std::uint64_t key_;
  bool is_sending_ = false;
  hetcomm::Request request_;
};

class EchoService {
 public:
  EchoService(const std::string& address, hetcomm::Poller& poller) : poller_(poller), listener_(address) {
    poller_.add(listener_, listener_key);
  }

  /// Waits for events, and acts on them. False if there were none.
  bool serve(hetcomm::Timeout timeout) {
    std::array<hetcomm::Poller::Event, 64> events;
    const std::size_t count = poller_.wait(events, timeout);
    for (const auto& [key, result] : std::span(events).first(count)) {
      try {
        key == listener_key ? admit() : advance(key, result);
      } catch (const std::exception& error) {
        // A client with the wrong options must not end the service.
        std::cerr << error.what() << '\n';
        clients_.erase(key);
      }
    }
    return count != 0;
  }

 private:
  static constexpr std::uint64_t listener_key = 0;

  void admit() {
    std::optional<hetcomm::Endpoint> endpoint = listener_.try_accept();
    if (!endpoint) return;
    std::cout << "a client came from " << endpoint->peer().address << '\n' << std::flush;
    ++latest_key_;
    clients_.try_emplace(latest_key_, std::move(*endpoint), poller_, latest_key_);
  }

  void advance(std::uint64_t key, const hetcomm::Result& result) {
    if (result) return clients_.at(key).advance(result);
    std::cout << "a client left: " << to_string(result.status) << '\n' << std::flush;
    clients_.erase(key);
  }

  hetcomm::Poller& poller_;
  hetcomm::Listener listener_;
  std::map<std::uint64_t, EchoClient> clients_;
  std::uint64_t latest_key_ = listener_key;
};
