// A push replaces the earlier figures of the same host, suite and set-up, and leaves the others. A Pushgateway that
// refuses, or is silent for 4 s and 1 s more for each 500 cases, gives exit code 1. A run still goes on and saves its
// results.
#include <curl/curl.h>
#include <prometheus/gateway.h>

#include <future>
#include <thread>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <fmt/format.h>

#include "export/network.hpp"

namespace hetbench::metrics {
namespace {

class Snapshot : public prometheus::Collectable {
 public:
  explicit Snapshot(Families families) : families_(std::move(families)) {}
  [[nodiscard]] Families Collect() const override { return families_; }

 private:
  Families families_;
};

/// Prometheus-cpp pastes a group's labels into the URL as they are. The Pushgateway takes any text in base64url.
Labels encoded(const Labels& group) {
  namespace iterators = boost::archive::iterators;
  using Base64 = iterators::base64_from_binary<iterators::transform_width<std::string::const_iterator, 6, 8>>;
  Labels labels;
  for (const auto& [name, value] : group) {
    if (value.empty()) continue;
    std::string text(Base64(value.begin()), Base64(value.end()));
    std::ranges::replace(text, '+', '-');
    std::ranges::replace(text, '/', '_');
    labels[name + "@base64"] = text;
  }
  return labels;
}

/// The HTTP status, or libcurl's error negated.
int send_group(const std::string& url, const Labels& group, Families families) {
  const char* user = std::getenv("HETBENCH_PUSH_USER");
  const char* password = std::getenv("HETBENCH_PUSH_PASSWORD");
  // It joins its first two arguments with a colon, so a split at the scheme's lets any URL through.
  const std::size_t colon = url.find(':');
  prometheus::Gateway gateway(url.substr(0, colon), url.substr(colon + 1), "hetbench", encoded(group),
                              user != nullptr ? user : "", password != nullptr ? password : "");
  const auto snapshot = std::make_shared<Snapshot>(std::move(families));
  gateway.RegisterCollectable(snapshot);
  // Whatever its name suggests, this is the one that sends PUT, and so drops the figures that are no more.
  return gateway.PushAdd();
}

std::string explain(int status) {
  if (status < 0) return curl_easy_strerror(static_cast<CURLcode>(-status));
  if (status == 401 || status == 403) {
    return fmt::format("it answered HTTP {}; set HETBENCH_PUSH_USER and HETBENCH_PUSH_PASSWORD", status);
  }
  return fmt::format("it answered HTTP {}{}", status, status == 404 ? "; is a Pushgateway there?" : "");
}

}  // namespace

void push(const std::string& url, const std::vector<Topic>& topics) {
  std::map<Labels, std::vector<Topic>> groups;
  for (const Topic& topic : topics) groups[topic.group].push_back(topic);
  // The Pushgateway checks all that it holds at every push, so the allowance goes by the whole.
  const std::chrono::seconds patience(4 + topics.size() / 500);
  for (const auto& [group, members] : groups) {
    // Prometheus-cpp 1.0 has no timeout. A thread that hangs is left behind, since the program then ends.
    std::packaged_task<int(std::string, Labels, Families)> request(send_group);
    std::future<int> answer = request.get_future();
    std::thread(std::move(request), url, group, families_of(members)).detach();
    if (answer.wait_for(patience) != std::future_status::ready) {
      throw std::runtime_error(fmt::format("cannot push to {}: no answer in {} s", url, patience.count()));
    }
    if (const int status = answer.get(); status != 200) {
      throw std::runtime_error(fmt::format("cannot push to {}: {}", url, explain(status)));
    }
  }
}

}  // namespace hetbench::metrics
