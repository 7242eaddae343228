// echo_server ADDRESS
//
// Serves any number of clients, such as hello_client, from one thread, and outlives them however they end.
#include <array>
#include <iostream>
#include <list>
#include <vector>

#include <hetcomm/hetcomm.hpp>

namespace {

using namespace std::chrono_literals;

/// Receives and echoes by turns, so a client that does not read holds up nobody else.
class Client {
 public:
  explicit Client(hetcomm::Endpoint endpoint) : endpoint_(std::move(endpoint)) { (void)receive_.start(); }

  hetcomm::Request* pending() { return echoing_ ? &echo_ : &receive_; }

  /// False once the client is gone.
  bool advance(const hetcomm::Result& result) {
    if (!result && result.status != hetcomm::Status::truncated) return false;
    echoing_ = !echoing_;
    return (echoing_ ? echo_.start_prefix(std::min(result.bytes, text_.size())) : receive_.start()) ==
           hetcomm::Status::ok;
  }

 private:
  std::array<char, 1024> text_{};
  hetcomm::Endpoint endpoint_;
  hetcomm::Request receive_ = endpoint_.prepare_recv(text_);
  hetcomm::Request echo_ = endpoint_.prepare_send(text_);
  bool echoing_ = false;
};

void admit(hetcomm::Listener& listener, std::list<Client>& clients) try {
  clients.emplace_back(listener.accept(clients.empty() ? hetcomm::forever : 0s));
  std::cout << "a client came" << std::endl;  // NOLINT(performance-avoid-endl): the line is wanted at once.
} catch (const hetcomm::Error& error) {
  if (error.status() != hetcomm::Status::timed_out) std::cerr << error.what() << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  hetcomm::Listener listener(argc > 1 ? argv[1] : "shm://hello");
  std::list<Client> clients;
  std::vector<hetcomm::Request*> requests;
  for (;;) {
    admit(listener, clients);
    requests.clear();
    for (Client& client : clients) requests.push_back(client.pending());
    const auto [index, result] = hetcomm::wait_any(requests, 10ms);
    if (index == hetcomm::Ready::none) continue;
    if (const auto client = std::next(clients.begin(), static_cast<std::ptrdiff_t>(index)); !client->advance(result)) {
      std::cout << "a client left: " << to_string(result.status) << std::endl;  // NOLINT(performance-avoid-endl)
      clients.erase(client);
    }
  }
} catch (const hetcomm::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
