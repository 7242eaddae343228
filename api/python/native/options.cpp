#include "options.hpp"

#include <cmath>

#include "memory.hpp"
#include "waiting.hpp"

namespace hetcomm::python {
namespace {

using Names = std::vector<std::string_view>;

// In the order of the enumerators.
Names names_of(Waiting /*any*/) { return {"adaptive", "spin", "sleep"}; }
Names names_of(Progress /*any*/) { return {"on_call", "thread"}; }
Names names_of(Access /*any*/) { return {"none", "read", "write", "read_write"}; }
Names names_of(Keep /*any*/) { return {"all", "newest"}; }
Names names_of(WhenFull /*any*/) { return {"wait", "skip"}; }
template <class Enum>
Names names_of(Enum /*any*/) {
  Names names;
  for (std::uint8_t index = 0; to_string(Enum{index}) != "unknown"; ++index) names.push_back(to_string(Enum{index}));
  return names;
}

std::string joined(const Names& names) {
  std::string text;
  for (const std::string_view name : names) text.append(text.empty() ? "" : ", ").append(name);
  return text;
}

template <class Enum>
Enum enumerator(py::handle value, const std::string& what) {
  const Names names = names_of(Enum{});
  const auto found = std::ranges::find_if(names, [&](std::string_view name) { return value.equal(py::str(name)); });
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  throw Error(Status::invalid_argument,
              what + " cannot be " + std::string(py::repr(value)) + "; choose from " + joined(names));
}

class Keywords {
 public:
  explicit Keywords(const py::kwargs& given) : given_(given) {}

  /// Calls `use` with the value, if there is one.
  template <class Use>
  void visit(const char* name, Use use) {
    known_.emplace_back(name);
    if (!given_.contains(name)) return;
    const py::object value = given_[name];
    try {
      use(value);
    } catch (const py::cast_error&) {
      throw py::type_error(std::string(name) + " cannot be " + std::string(py::repr(value)));
    }
  }

  template <class Field>
  void take(const char* name, Field& field) {
    visit(name, [&](py::handle value) {
      if constexpr (std::is_enum_v<Field>) {
        field = enumerator<Field>(value, name);
      } else if constexpr (std::same_as<Field, Timeout>) {
        field = timeout_of(value);
      } else {
        field = value.cast<Field>();
      }
    });
  }

  /// Takes the options that endpoints and both ends of a topic have, and refuses any that are left.
  template <class AnyOptions>
  AnyOptions finish(AnyOptions options) {
    take("waiting", options.waiting);
    take("peer_timeout", options.peer_timeout);
    take("secret", options.secret);
    take("any_user", options.any_user);
    take("realtime", options.realtime);
    take("priority", options.priority);
    for (const auto& [key, value] : given_) {
      const std::string name = py::str(key);
      if (std::ranges::count(known_, name) == 0)
        throw py::type_error("there is no option '" + name + "'; choose from " + joined(known_));
    }
    return options;
  }

  void take_memory(MemoryNames& names) {
    take("memory", names.kind);
    take("device", names.device);
    take("match", names.match);
  }

 private:
  const py::kwargs& given_;
  Names known_;
};

}  // namespace

Timeout timeout_of(py::handle seconds) {
  if (seconds.is_none()) return forever;
  const double count = PyFloat_AsDouble(seconds.ptr());
  if (count == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    throw py::type_error("a timeout is a number of seconds, or None; not " + std::string(py::repr(seconds)));
  }
  if (std::isnan(count)) throw Error(Status::invalid_argument, "a timeout cannot be NaN");
  return std::chrono::duration<double>(count);
}

Access access_of(py::handle name) { return enumerator<Access>(name, "access"); }

EndpointOptions endpoint_options(const py::kwargs& keywords) {
  Keywords given(keywords);
  Options options;
  std::vector<Owner> listed;
  given.visit("buffers", [&](py::handle list) {
    for (const py::handle entry : list) {
      if (!py::isinstance<py::tuple>(entry) || py::len(entry) != 2 || !py::isinstance<PyBuffer>(entry[py::int_(0)])) {
        throw py::type_error("buffers is a list of pairs, such as [(buffer, 'read_write')]");
      }
      const auto& buffer = entry[py::int_(0)].cast<const PyBuffer&>();
      options.buffers.push_back({buffer.buffer, access_of(entry[py::int_(1)])});
      listed.push_back(buffer.memory().owner);
    }
  });
  given.visit("require", [&](py::handle list) {
    if (py::isinstance<py::str>(list)) throw py::type_error("require is a list of names, such as ['atomics']");
    for (const py::handle name : list) options.require.push_back(enumerator<Feature>(name, "a feature"));
  });
  given.take("delivery", options.delivery);
  given.take("progress", options.progress);
  given.take("depth", options.depth);
  given.take("partial_receives", options.partial_receives);
  given.take("coalesce", options.coalesce);
  return {listed, given.finish(options)};
}

PublisherOptions publisher_options(const py::kwargs& keywords, MemoryNames& names) {
  Keywords given(keywords);
  PublisherOptions options;
  given.take("slots", options.slots);
  given.take("when_full", options.when_full);
  given.take("max_subscribers", options.max_subscribers);
  given.take("max_held", options.max_held);
  given.take("datagram_rate", options.datagram_rate);
  given.take_memory(names);
  return given.finish(options);
}

SubscriberOptions subscriber_options(const py::kwargs& keywords, MemoryNames& names) {
  Keywords given(keywords);
  SubscriberOptions options;
  given.take("keep", options.keep);
  given.take("from_last", options.from_last);
  given.take("max_size", options.max_size);
  given.take_memory(names);
  return given.finish(options);
}

}  // namespace hetcomm::python
