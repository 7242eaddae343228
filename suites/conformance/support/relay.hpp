// Stands between a connector and a listener of this process, to see or alter what crosses their TCP connections.
// It also carries the datagrams of the last connector that has sent any.
#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "support/network.hpp"

namespace hetcomm::conformance {

class Relay {
 public:
  /// May change a byte in transit, given its place in the stream.
  using Edit = std::function<void(std::size_t place, char& byte)>;

  /// One direction of one connection.
  struct Stream {
    bool from_connector = false;
    std::string bytes;
  };

  explicit Relay(const OpenSocket& listener, Edit edit = {}) : Relay(std::vector{listener}, std::move(edit)) {}
  /// Gives each connection to the next of the listeners, as a load balancer does.
  explicit Relay(std::vector<OpenSocket> listeners, Edit edit = {});

  /// For the connector to use in place of the listener's.
  [[nodiscard]] std::string address() const;

  /// Cuts every connection, and returns all that has crossed.
  std::vector<Stream> finish();

 private:
  void run(const std::stop_token& stop);
  /// Passes on what has come to one socket. False at the end of its stream.
  bool forward(std::size_t from);
  void forward_datagram();

  std::vector<OpenSocket> listeners_;
  Edit edit_;
  Descriptor door_;
  OpenSocket bound_;
  Descriptor datagrams_;
  OpenSocket last_sender_;
  // In pairs, the connector's first. Each stream is what came from the socket with its index.
  std::vector<Descriptor> sockets_;
  std::vector<Stream> streams_;
  std::jthread thread_;
};

}  // namespace hetcomm::conformance
