#include "worker/protocol.hpp"

#include <unistd.h>

#include <array>

#include <nlohmann/json.hpp>

namespace hetbench {
namespace {

template <class T, class = void>
struct Serializer : nlohmann::adl_serializer<T> {};

/// The library would cast any number to an integer, which is undefined for a fraction that is out of its range.
template <class T>
struct Serializer<T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>>
    : nlohmann::adl_serializer<T> {
  static void from_json(const auto& in, T& number) {
    if (in.is_number_float()) throw std::runtime_error("a message has " + in.dump() + " in place of a whole number");
    nlohmann::adl_serializer<T>::from_json(in, number);
  }
};

template <>
struct Serializer<nanoseconds> {
  static void to_json(auto& out, nanoseconds span) { out = span.count(); }
  static void from_json(const auto& in, nanoseconds& span) { span = nanoseconds(in.template get<long>()); }
};

}  // namespace

using json = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t, std::uint64_t, double,
                                  std::allocator, Serializer>;

// The library's macros for a structure's fields know only its own `json`.
#define HETBENCH_FIELDS(Type, READ, ...)                                      \
  static void to_json(json& nlohmann_json_j, const Type& nlohmann_json_t) {   \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))  \
  }                                                                           \
  static void from_json(const json& nlohmann_json_j, Type& nlohmann_json_t) { \
    [[maybe_unused]] const Type nlohmann_json_default_obj{};                  \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(READ, __VA_ARGS__))              \
  }
#define REQUIRED_FIELDS(Type, ...) HETBENCH_FIELDS(Type, NLOHMANN_JSON_FROM, __VA_ARGS__)
#define OPTIONAL_FIELDS(Type, ...) HETBENCH_FIELDS(Type, NLOHMANN_JSON_FROM_WITH_DEFAULT, __VA_ARGS__)

NLOHMANN_JSON_SERIALIZE_ENUM(Wait, {{Wait::spin, "spin"}, {Wait::sleep, "sleep"}, {Wait::adaptive, "adaptive"}})
REQUIRED_FIELDS(Flow, size, rate, deadline)
OPTIONAL_FIELDS(Slice, suite, size, variant, memory, touch, duration, rate, deadline, seed, buffers, flows, interval,
                spike_threshold, cpus)
static void to_json(json& out, const Histogram::Bucket& bucket) { out = {bucket.lower_ns, bucket.count}; }
static void from_json(const json& in, Histogram::Bucket& bucket) { bucket = {in.at(0), in.at(1)}; }
REQUIRED_FIELDS(Samples, buckets, sum_ns, min_ns, max_ns)
REQUIRED_FIELDS(Spike, due_ns, unix_ns, length_ns, messages, sides)
OPTIONAL_FIELDS(Outcome, samples, totals, transport, route, warnings, wall_ns, cpu_ns, queued_ns, spans, flows, spikes,
                began_ns, ended_ns, adapter, is_rdma)
REQUIRED_FIELDS(Priority, policy, level)
static void to_json(json& out, const Scheduling& scheduling) {
  out["locks_memory"] = scheduling.locks_memory;
  if (scheduling.priority) out["priority"] = *scheduling.priority;
}
static void from_json(const json& in, Scheduling& scheduling) {
  scheduling.locks_memory = in.at("locks_memory");
  if (in.contains("priority")) scheduling.priority = in["priority"].get<Priority>();
}

namespace protocol {

const char* const release = HETBENCH_RELEASE;

REQUIRED_FIELDS(Hello, version)
OPTIONAL_FIELDS(Start, wait, cpus, devices, secret, sizes, flows, spare_cpus, scheduling, machines)
OPTIONAL_FIELDS(Ready, library, schedules, monitors)
REQUIRED_FIELDS(Done, outcomes)
REQUIRED_FIELDS(Interval, outcomes)
REQUIRED_FIELDS(Refusal, reason, failed)
static void to_json(json& out, const Stop& /*stop*/) { out = json::object(); }
static void from_json(const json& /*in*/, Stop& /*stop*/) {}
static void to_json(json& out, const Pause& /*pause*/) { out = json::object(); }
static void from_json(const json& /*in*/, Pause& /*pause*/) {}

// The values hold any bytes, and a JSON string only text, so each goes as an array of numbers.
static void to_json(json& out, const Exchange& exchange) {
  out = json::array();
  for (const std::string& value : exchange.values) out.push_back(std::vector<std::uint8_t>(value.begin(), value.end()));
}
static void from_json(const json& in, Exchange& exchange) {
  for (const auto& bytes : in.get<std::vector<std::vector<std::uint8_t>>>()) {
    exchange.values.emplace_back(bytes.begin(), bytes.end());
  }
}
REQUIRED_FIELDS(Swap, partner, bytes)
REQUIRED_FIELDS(NetworkAddress, interface, address, subnet)
OPTIONAL_FIELDS(Survey, version, facts, program, machine, network, cpus, cores, addresses)
OPTIONAL_FIELDS(Offered, name, summary, library, crosses_hosts, unreliable, baseline)
OPTIONAL_FIELDS(Offers, version, release, contenders)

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
