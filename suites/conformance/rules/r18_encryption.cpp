// R18 Encryption: whom tls:// talks to, and what it makes of a stream that somebody has altered.
#include <atomic>
#include <filesystem>

#include "support/far_host.hpp"
#include "support/relay.hpp"
#include "support/suite.hpp"
#include "support/turns.hpp"

namespace hetcomm::conformance {
namespace {

Scope secured() { return reliable().on(encrypted).any_memory(); }

OpenSocket door_of(const Listener& listener) {
  const HostAndPort place(listener.address());
  return tcp_socket_at(place.host, place.port);
}

/// Both ends, with a relay between them.
struct Relayed {
  explicit Relayed(Relay::Edit edit = {}) : relay(door_of(listener), std::move(edit)) {
    Connector connector(relay.address(), options(), patience);
    pair = take_turns(listener, connector);
  }

  Listener listener{fresh_address(), options()};
  Relay relay;
  Pair pair;
};

CONFORMANCE(R18, WithNeitherASecretNorCertificatesItRefuses, secured()) {
  must_throw(Status::invalid_argument, [] { const Listener listener(fresh_address()); }, "secret");
  must_throw(Status::invalid_argument, [] { (void)connect(address_at("127.0.0.1:1"), patience); }, "secret");
}

CONFORMANCE(R18, ItNeverFallsBackOnPlainTcp, secured()) {
  for (const auto& [listens, connects] : {std::pair("tls", "tcp"), {"tcp", "tls"}, {"auto", "tls"}, {"tls", "auto"}}) {
    Listener listener(listens + std::string("://127.0.0.1:0"), options());
    const std::string address = listener.address();
    Connector connector(connects + address.substr(address.find(':')), options(), patience);
    must_throw(Status::invalid_argument, [&] { (void)take_turns(listener, connector); }, "tls://");
    EXPECT_EQ(listener.stats().accepted, 0U);
  }
}

CONFORMANCE(R18, NothingCrossesInTheClear, secured()) {
  forget_far_host();
  Relayed both;
  const std::string text(3000, 'x');
  std::string got(text.size(), '\0');
  must(both.pair.connected.send(text, patience));
  must(both.pair.accepted.recv(got, patience));
  EXPECT_EQ(got, text);
  must(both.pair.connected.close(patience));
  must(both.pair.accepted.recv(got, patience), Status::closed);
  const std::vector<Relay::Stream> streams = both.relay.finish();
  must_hold(streams.size() >= 4, "both connections were seen");
  const std::array<std::string, 3> plain_texts{text.substr(0, 8), std::string("hetcomm\0\3\0\0", 11),
                                               std::string(24, '\0')};
  for (const Relay::Stream& stream : streams) {
    // A ClientHello may be padded with zeros, and is the only record with that type in this direction.
    const std::string later = stream.bytes.substr(stream.bytes.find("\x17\3\3"));
    for (const std::string& plain : plain_texts) EXPECT_EQ(later.find(plain), std::string::npos);
  }
}

/// Sends messages through a relay that does something to them after the first few, and expects that to end the
/// endpoint.
void must_notice(const Relay::Edit& edit) {
  static constexpr std::size_t size = 500;
  Relayed both(edit);
  for (Seed seed = 1; seed <= 40; ++seed) {
    const Area area(size, seed);
    if (!both.pair.connected.send(area.block(), patience, seed)) break;
    must(both.pair.connected.flush(patience));
  }
  (void)both.pair.connected.close(patience);
  const Area area(size);
  Result result;
  for (Seed seed = 1; (result = both.pair.accepted.recv(area.block(), patience)).ok(); ++seed) {
    must_be_pattern(result, area, size, seed);
  }
  must_be_among(result.status, {Status::failed, Status::disconnected});
  must_hold(both.pair.accepted.stats().received < 40, "the altered message is not delivered");
}

CONFORMANCE(R18, AChangedOrRepeatedRecordEndsTheEndpoint, secured()) {
  forget_far_host();
  must_notice([](std::size_t place, char& byte) { byte = static_cast<char>(byte ^ (place == 10'000 ? 1 : 0)); });
  // Each message is a record of 539 bytes, so from here on this repeats the one before.
  must_notice([earlier = std::array<char, 539>{}](std::size_t place, char& byte) mutable {
    if (place < 5'000) return;
    char& kept = earlier.at(place % earlier.size());
    place < 10'000 ? kept = byte : byte = kept;
  });
}

CONFORMANCE(R18, AChangedGoodbyeIsNoCleanEnd, secured()) {
  forget_far_host();
  std::atomic<bool> changes = false;
  Relayed both(
      [&](std::size_t place, char& byte) { byte = static_cast<char>(byte ^ (changes && place % 97 == 0 ? 1 : 0)); });
  changes = true;
  (void)both.pair.connected.close(patience);
  must_be_among(both.pair.accepted.recv({}, patience).status, {Status::failed, Status::disconnected});
}

CONFORMANCE(R18, ACutStreamIsNoCleanEnd, secured()) {
  forget_far_host();
  Relayed both;
  send_pattern(both.pair.connected, 100, 1);
  receive_pattern(both.pair.accepted, 100, 1);
  both.relay.finish();
  must(both.pair.accepted.recv({}, patience), Status::disconnected);
}

/// A folder with an authority, certificates that it has signed, and one that it has not.
class Certificates {
 public:
  Certificates() {
    std::string pattern = (std::filesystem::temp_directory_path() / "hetcomm-XXXXXX").string();
    must_hold(::mkdtemp(pattern.data()) != nullptr, "a temporary folder can be made");
    folder_ = pattern;
    make("authority", "DNS:authority.test", false);
    make("server", "DNS:server.test,IP:127.0.0.1", true);
    make("client", "DNS:client.test", true);
    make("stranger", "DNS:server.test,IP:127.0.0.1", false);
  }
  Certificates(const Certificates&) = delete;
  Certificates& operator=(const Certificates&) = delete;
  ~Certificates() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  [[nodiscard]] std::string file(const std::string& name) const { return (folder_ / name).string(); }
  /// Parameters of an address.
  [[nodiscard]] std::string being(const std::string& name) const {
    return "cert=" + file(name + ".pem") + "&key=" + file(name + ".key");
  }
  [[nodiscard]] std::string trusting(const std::string& name = "authority") const {
    return "ca=" + file(name + ".pem");
  }

 private:
  void make(const std::string& name, const std::string& names, bool is_signed) const {
    const std::string signing = is_signed ? " -CA authority.pem -CAkey authority.key" : "";
    Tool tool({"/bin/sh", "-c",
               R"(cd "$1" && "$0" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=)" +
                   name + " -addext subjectAltName=" + names + " -keyout " + name + ".key -out " + name + ".pem" +
                   signing + " 2>/dev/null",
               find_tool("openssl", "openssl"), folder_.string()});
    must_hold(tool.finish() == 0, "openssl makes a certificate");
  }

  std::filesystem::path folder_;
};

/// Connects a pair whose addresses have these parameters.
void meet(const std::string& listening, const std::string& connecting, const Options& connector_options = {}) {
  Listener listener(address_at("127.0.0.1:0") + "?" + listening);
  must_hold(listener.address().find('?') == std::string::npos, "a listener's files are not its peers' business");
  Connector connector(listener.address() + "?" + connecting, connector_options, patience);
  Pair pair = take_turns(listener, connector);
  send_pattern(pair.connected, 100, 1);
  receive_pattern(pair.accepted, 100, 1);
}

CONFORMANCE(R18, ACertificateMustBeTrustedAndHaveTheRightName, secured()) {
  const Certificates files;
  const auto must_refuse = [](const std::string& listening, const std::string& connecting, std::string_view word,
                              const Options& chosen = {}) {
    must_throw(Status::invalid_argument, [&] { meet(listening, connecting, chosen); }, word);
  };
  meet(files.being("server"), files.trusting());
  meet(files.being("server"), files.trusting() + "&name=server.test");
  meet(files.being("stranger"), files.trusting("stranger"));
  must_refuse(files.being("server"), files.trusting() + "&name=other.test", "not for 'other.test'");
  must_refuse(files.being("client"), files.trusting(), "not for '127.0.0.1'");
  must_refuse(files.being("stranger"), files.trusting(), "not accepted");
  must_refuse(files.being("server"), "ca=system", "not accepted");
  must_refuse(files.being("server"), "", "secret", {.secret = "a secret is no reason to take any certificate"});

  const std::string checking = files.being("server") + "&" + files.trusting();
  meet(checking, files.trusting() + "&" + files.being("client"));
  meet(checking + "&name=client.test", files.trusting() + "&" + files.being("client"));
  must_refuse(checking, files.trusting(), "certificate required");
  must_refuse(checking, files.trusting() + "&" + files.being("stranger"), "unknown ca");
  must_refuse(checking + "&name=other.test", files.trusting() + "&" + files.being("client"), "bad certificate");
}

CONFORMANCE(R18, ASecretIsCheckedBesideACertificateAndARefusalCountsOnce, secured()) {
  const Certificates files;
  Listener listener(address_at("127.0.0.1:0") + "?" + files.being("server"), options());
  const std::string address = listener.address() + "?" + files.trusting();
  for (int count = 0; count < 10; ++count) {
    const auto stranger = in_background([&] {
      must_throw(Status::invalid_argument, [&] { (void)connect(address, {.secret = "a guess"}, patience); }, "secret");
    });
    eventually([&] { return !listener.try_accept() && std::cmp_greater(listener.stats().wrong_secret, count); });
  }
  Connector connector(address, options(), patience);
  const Pair pair = take_turns(listener, connector);
  EXPECT_EQ(listener.stats().refused, 10U);
}

CONFORMANCE(R18, FilesThatWillNotDoAreNamedAtOnce, secured()) {
  const Certificates files;
  const auto must_refuse = [](const std::string& parameters, std::string_view word) {
    must_throw(Status::invalid_argument, [&] { const Listener listener(fresh_address() + "?" + parameters); }, word);
  };
  must_refuse("cert=" + files.file("missing.pem"), "No such file");
  must_refuse("cert=" + files.file("server.key"), "a certificate in PEM");
  must_refuse("cert=" + files.file("server.pem"), "private key");
  must_refuse("cert=" + files.file("server.pem") + "&key=" + files.file("client.key"), "private key");
  must_refuse(files.being("server") + "&ca=" + files.file("server.key"), "certificates in PEM");
  must_refuse(files.being("server") + "&name=client.test", "only with ca=");
  must_refuse(files.trusting(), "cert=FILE");
}

}  // namespace
}  // namespace hetcomm::conformance
