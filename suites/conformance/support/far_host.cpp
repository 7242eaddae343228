#include "support/far_host.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <iostream>
#include <sstream>

#include "support/network.hpp"

namespace hetcomm::conformance {
namespace {

constexpr const char* variable = "HETCOMM_CONFORMANCE_HOSTS";

struct Hosts {
  Hosts() {
    const char* text = std::getenv(variable);
    std::istringstream(text != nullptr ? text : "127.0.0.1") >> own >> far >> port >> secret;
  }
  std::string own, far, port, secret;
};

Descriptor without_delay(Descriptor socket) {
  const int on = 1;
  system_call(::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
  return socket;
}

Line dial(const Hosts& hosts, const std::string& port) {
  const OpenSocket far = tcp_socket_at(hosts.far, port);
  Descriptor socket(system_call(::socket(far.address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  const timeval limit{.tv_sec = 10};
  system_call(::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit));
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&far.address), far.length) != 0) {
    throw Failure("cannot reach the other host at " + hosts.far + ": " + std::strerror(errno));
  }
  Line line(without_delay(std::move(socket)));
  line.write(hosts.secret);
  return line;
}

/// Each call is a word and a number to the stand-by, which does the same to the real child and answers with a number.
class FarChild final : public Child {
 public:
  explicit FarChild(Line control) : control_(std::move(control)) {}

  void send_signal(int number) const override { (void)ask("signal", number); }
  void stop() const override { (void)ask("stop"); }
  [[nodiscard]] bool is_stopped() const override { return ask("stopped") != 0; }
  int wait() override {
    const int status = ask("wait");
    std::cout << control_.hear() << std::flush;
    return status;
  }

 private:
  [[nodiscard]] int ask(const std::string& word, int number = 0) const {
    control_.tell(word + " " + std::to_string(number));
    return std::stoi(control_.hear());
  }

  Line control_;
};

struct Door {
  explicit Door(const std::string& address) : socket(bind_any_port(address)) {
    system_call(::listen(socket.get(), SOMAXCONN));
  }
  [[nodiscard]] std::string port() const { return describe_socket(socket.get()).port(); }
  [[nodiscard]] Descriptor accept() const {
    return Descriptor(system_call(::accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC)));
  }
  Descriptor socket;
};

Descriptor admit(Descriptor socket, const std::string& secret) {
  must_hold(Line(Descriptor(::dup(socket.get()))).read(secret.size()) == secret, "the caller knows the secret");
  return without_delay(std::move(socket));
}

void serve(const Line& control, const std::string& address, const std::string& secret) {
  const int as = std::stoi(control.hear());
  std::vector<std::string> arguments{peer_program()};
  for (std::string option; !(option = control.hear()).empty();) arguments.push_back(option);
  const Door door(address);
  control.tell(door.port());
  const Descriptor output(system_call(::memfd_create("output", MFD_CLOEXEC)));
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) system_call(::dup2(output.get(), stream));
  Process child(arguments, admit(door.accept(), secret), {as});
  for (;;) {
    while (!control.readable(1h)) {
    }
    std::string word;
    int number = 0;
    std::istringstream(control.hear()) >> word >> number;
    if (word == "signal") child.send_signal(number);
    if (word == "stop") child.stop();
    control.tell(
        std::to_string(word == "wait" ? child.wait() : static_cast<int>(word == "stopped" && child.is_stopped())));
    if (word != "wait") continue;
    std::string printed(1 << 16, '\0');
    printed.resize(system_call(::pread(output.get(), printed.data(), printed.size(), 0)));
    control.tell(printed);
  }
}

}  // namespace

std::string own_host() {
  const std::string own = Hosts().own;
  return own.find(':') == std::string::npos ? own : "[" + own + "]";
}

bool has_far_host() { return !Hosts().far.empty(); }
void forget_far_host() { ::unsetenv(variable); }

std::unique_ptr<Child> start_far_child(const std::vector<std::string>& options, int as, Line& line) {
  const Hosts hosts;
  Line control = dial(hosts, hosts.port);
  control.tell(std::to_string(as));
  for (const std::string& option : options) control.tell(option);
  control.signal();
  line = dial(hosts, control.hear());
  return std::make_unique<FarChild>(std::move(control));
}

int stand_by(const std::string& address) {
  std::string secret;
  if (!std::getline(std::cin, secret) || secret.empty()) throw std::invalid_argument("no secret on standard input");
  ::setenv(variable, address.c_str(), 1);
  const Door door(address);
  std::cout << "port: " << door.port() << '\n' << std::flush;
  std::signal(SIGCHLD, SIG_IGN);
  std::array<pollfd, 2> watched{{{door.socket.get(), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}}};
  while (TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1)) > 0 && watched[1].revents == 0) {
    Descriptor caller = door.accept();
    if (::fork() != 0) continue;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, SIG_DFL);
    try {
      serve(Line(admit(std::move(caller), secret)), address, secret);
    } catch (const std::exception&) {
      ::_exit(0);  // The caller has gone, or was a stranger. The child has been killed on the way here.
    }
  }
  return 0;
}

}  // namespace hetcomm::conformance
