#include "worker/protocol.hpp"

#include <unistd.h>

#include <array>

#include <nlohmann/json.hpp>

template <>
struct nlohmann::adl_serializer<std::chrono::nanoseconds> {
  static void to_json(json& out, std::chrono::nanoseconds span) { out = span.count(); }
  static void from_json(const json& in, std::chrono::nanoseconds& span) {
    span = hetbench::nanoseconds(in.get<long>());
  }
};

namespace hetbench {

using nlohmann::json;

NLOHMANN_JSON_SERIALIZE_ENUM(Wait, {{Wait::spin, "spin"}, {Wait::sleep, "sleep"}, {Wait::adaptive, "adaptive"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Flow, size, rate, deadline)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Slice, suite, size, variant, memory, touch, duration, rate, deadline,
                                                seed, buffers, flows, interval, spike_threshold, cpus)
void to_json(json& out, const Histogram::Bucket& bucket) { out = {bucket.lower_ns, bucket.count}; }
void from_json(const json& in, Histogram::Bucket& bucket) { bucket = {in.at(0), in.at(1)}; }
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Samples, buckets, sum_ns, min_ns, max_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Spike, due_ns, unix_ns, length_ns, messages, sides)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Outcome, samples, totals, transport, route, warnings, wall_ns, cpu_ns,
                                                queued_ns, spans, flows, spikes, began_ns, ended_ns, adapter, is_rdma)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Priority, policy, level)
void to_json(json& out, const Scheduling& scheduling) {
  out["locks_memory"] = scheduling.locks_memory;
  if (scheduling.priority) out["priority"] = *scheduling.priority;
}
void from_json(const json& in, Scheduling& scheduling) {
  scheduling.locks_memory = in.at("locks_memory");
  if (in.contains("priority")) scheduling.priority = in["priority"].get<Priority>();
}

namespace protocol {

const char* const release = HETBENCH_RELEASE;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hello, version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Start, wait, cpus, devices, secret, sizes, flows, spare_cpus,
                                                scheduling, machines)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Ready, library, schedules, monitors)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Done, outcomes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interval, outcomes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Refusal, reason, failed)
void to_json(json& out, const Stop& /*stop*/) { out = json::object(); }
void from_json(const json& /*in*/, Stop& /*stop*/) {}
void to_json(json& out, const Pause& /*pause*/) { out = json::object(); }
void from_json(const json& /*in*/, Pause& /*pause*/) {}

// The values hold any bytes, and a JSON string only text, so each goes as an array of numbers.
void to_json(json& out, const Exchange& exchange) {
  out = json::array();
  for (const std::string& value : exchange.values) out.push_back(std::vector<std::uint8_t>(value.begin(), value.end()));
}
void from_json(const json& in, Exchange& exchange) {
  for (const auto& bytes : in.get<std::vector<std::vector<std::uint8_t>>>()) {
    exchange.values.emplace_back(bytes.begin(), bytes.end());
  }
}
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Swap, partner, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NetworkAddress, interface, address, subnet)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Survey, version, facts, program, machine, network, cpus, cores,
                                                addresses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Offered, name, summary, library, crosses_hosts, unreliable, baseline)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Offers, version, release, contenders)

namespace {

constexpr std::string_view prefix = "@hetbench ";
constexpr std::size_t longest_line = 16 << 20;
constexpr std::array<const char*, std::variant_size_v<Message>> names{
    "hello", "start", "ready",  "slice",  "exchange", "done",    "refusal",
    "stop",  "swap",  "survey", "offers", "pause",    "interval"};

template <std::size_t index = 0>
Message decode(const json& line) {
  if constexpr (index == names.size()) {
    throw std::runtime_error("a message of an unknown kind");
  } else {
    const auto body = line.find(names[index]);
    if (body == line.end()) return decode<index + 1>(line);
    return body->template get<std::variant_alternative_t<index, Message>>();
  }
}

}  // namespace

bool send(int descriptor, const Message& message) {
  json document;
  std::visit([&](const auto& body) { document[names[message.index()]] = body; }, message);
  const std::string line = std::string(prefix) + document.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = write(descriptor, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) rest.remove_prefix(written);
  }
  return true;
}

bool Reader::fill(int descriptor) {
  std::array<char, 16384> chunk;
  const ssize_t size = read(descriptor, chunk.data(), chunk.size());
  if (size <= 0) return size < 0 && errno == EINTR;
  pending_.append(chunk.data(), size);
  if (pending_.size() > longest_line) throw std::runtime_error("a line of more than 16 MiB");
  return true;
}

std::optional<Message> Reader::next() {
  for (std::size_t end = pending_.find('\n'); end != std::string::npos; end = pending_.find('\n')) {
    const std::string line = pending_.substr(0, end);
    pending_.erase(0, end + 1);
    if (const std::size_t start = line.find(prefix); start != std::string::npos) {
      return decode(json::parse(line.substr(start + prefix.size())));
    }
  }
  return std::nullopt;
}

}  // namespace protocol
}  // namespace hetbench
