// telemetry_sender ADDRESS METRICS_PORT
//
// Sends each line of its standard input to telemetry_collector, and loses none when the collector is killed and
// started again. Prometheus can scrape the connection's counts at http://127.0.0.1:METRICS_PORT/metrics.
#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <deque>
#include <iostream>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <hetcomm/hetcomm.hpp>

namespace {

using namespace std::chrono_literals;

/// Keeps each reading until the collector is known to have it.
class Sender final : public prometheus::Collectable {
 public:
  explicit Sender(std::string address) : address_(std::move(address)) { connect(); }

  void send(std::string reading) {
    kept_.push_back(std::move(reading));
    send_what_is_new();
  }

  /// Returns once the collector has received everything.
  void finish() {
    while (first_of_connection_ + collector_.stats().delivered < first_kept_ + kept_.size()) {
      // The collector never sends, so this is a pause that ends early if the connection does.
      if (collector_.recv({}, 10ms).status != hetcomm::Status::timed_out) connect();
      send_what_is_new();
    }
  }

  /// Called by the metrics server's thread. The counts start again with each connection, as Prometheus allows.
  std::vector<prometheus::MetricFamily> Collect() const override {
    const std::scoped_lock lock(replacing_);
    const hetcomm::Stats stats = collector_.stats();
    return {counter("telemetry_sent_total", "Readings sent", stats.sent),
            counter("telemetry_delivered_total", "Readings that the collector has received", stats.delivered),
            counter("telemetry_sent_bytes_total", "Bytes sent", stats.bytes_sent)};
  }

 private:
  static prometheus::MetricFamily counter(const char* name, const char* help, std::uint64_t value) {
    prometheus::ClientMetric metric;
    metric.counter.value = static_cast<double>(value);
    return {name, help, prometheus::MetricType::Counter, {metric}};
  }

  void send_what_is_new() {
    while (next_ < first_kept_ + kept_.size()) {
      if (collector_.send({hetcomm::Block::of(next_), kept_[next_ - first_kept_]}, hetcomm::forever)) {
        ++next_;
      } else {
        connect();
      }
    }
    forget_delivered();
  }

  /// All but the latest, which the collector may have received and not yet stored. It stores each before the next.
  void forget_delivered() {
    const std::uint64_t end = first_of_connection_ + collector_.stats().delivered;
    for (; first_kept_ + 1 < end; ++first_kept_) kept_.pop_front();
  }

  /// The old endpoint still tells how far it got, which is where the new one begins.
  void connect() {
    forget_delivered();
    next_ = first_of_connection_ = first_kept_;
    hetcomm::Endpoint fresh = hetcomm::connect(address_, {.delivery = hetcomm::Delivery::reliable}, 1min);
    const std::scoped_lock lock(replacing_);
    collector_ = std::move(fresh);
  }

  std::string address_;
  mutable std::mutex replacing_;  // Threads may share an endpoint, but not assign to it.
  hetcomm::Endpoint collector_;
  std::deque<std::string> kept_;
  // Readings are numbered from zero.
  std::uint64_t first_of_connection_ = 0;
  std::uint64_t first_kept_ = 0;
  std::uint64_t next_ = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: telemetry_sender ADDRESS METRICS_PORT\n";
    return 2;
  }
  const auto sender = std::make_shared<Sender>(argv[1]);
  prometheus::Exposer metrics(std::string("127.0.0.1:") + argv[2]);
  metrics.RegisterCollectable(sender);
  for (std::string line; std::getline(std::cin, line);) sender->send(line);
  sender->finish();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
