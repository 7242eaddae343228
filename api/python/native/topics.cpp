// Publishers and subscribers.
#include <pybind11/stl.h>

#include <atomic>
#include <variant>

#include "module.hpp"
#include "objects.hpp"
#include "options.hpp"

namespace hetcomm::python {
namespace {

using namespace py::literals;
using namespace std::chrono_literals;

/// Arrays over its loans keep `publisher`, and so its slots. That must not keep it open.
struct PyPublisher {
  ~PyPublisher() { std::ignore = publisher->close(1s); }

  std::shared_ptr<Publisher> publisher;
  std::size_t addresses;
  DLDevice device;
};

struct Lent {
  std::shared_ptr<Publisher> publisher;
  Loan loan;
};

struct PyLoan : PyBlock {
  Loan* loan;  ///< In the block's owner.
};

struct PySample : PyBlock {
  std::uint32_t note;
  std::uint64_t sequence;
  std::uint64_t missed;
};

std::shared_ptr<PyPublisher> make_publisher(const std::variant<std::string, std::vector<std::string>>& given,
                                            std::size_t size, const py::kwargs& keywords) {
  const std::vector<std::string> addresses = given.index() == 0 ? std::vector{std::get<0>(given)} : std::get<1>(given);
  MemoryNames names;
  PublisherOptions options = publisher_options(keywords, names);
  options.size = size;
  options.memory = names.memory();
  return share(without_gil([&] {
    return new PyPublisher{std::make_shared<Publisher>(addresses, options), addresses.size(),
                           device_of(options.memory)};
  }));
}

PyLoan loan(const PyPublisher& self, py::handle timeout) {
  Loan loan = in_slices(Deadline(timeout), [&](Timeout time) { return self.publisher->loan(time); });
  if (!loan) raise({loan.status()}, self.publisher->reason());
  const auto lent = std::make_shared<Lent>(Lent{self.publisher, std::move(loan)});
  return {PyBlock({lent->loan.block(), lent, false, self.device}), &lent->loan};
}

void publish(const PyPublisher& self, PyLoan& frame, std::optional<std::size_t> size, std::uint32_t note) {
  const std::size_t whole = frame.memory().block.size();
  const Result result = self.publisher->publish(std::move(*frame.loan), size.value_or(whole), note);
  if (!result) raise_from(*self.publisher, result);
  frame.release();
}

void close(const PyPublisher& self, Timeout timeout) {
  const Status status = close_interruptibly(self.publisher, timeout);
  if (status != Status::ok) raise_from(*self.publisher, {status});
}

/// Tries for longer each time, so that a thread which has been abandoned does not go on for ever.
Subscriber keep_subscribing(const std::string& address, const SubscriberOptions& options, const Deadline& deadline,
                            const std::atomic<bool>& is_abandoned) {
  for (std::chrono::nanoseconds attempt = 1s;; attempt *= 2) {
    try {
      return {address, options, deadline.left().duration() < 2 * attempt ? deadline.left() : attempt};
    } catch (const Error& error) {
      if (error.status() != Status::timed_out || deadline.has_passed() || is_abandoned) throw;
    }
  }
}

std::shared_ptr<PySubscriber> subscribe(const std::string& address, py::handle timeout, const py::kwargs& keywords) {
  MemoryNames names;
  SubscriberOptions options = subscriber_options(keywords, names);
  const auto is_abandoned = std::make_shared<std::atomic<bool>>(false);
  return in_thread(
      [address, names, options, is_abandoned, deadline = Deadline(timeout)]() mutable {
        options.memory = names.memory();
        return share(
            new PySubscriber{keep_subscribing(address, options, deadline, *is_abandoned), device_of(options.memory)});
      },
      [&] { *is_abandoned = true; });
}

Sample next_sample(PySubscriber& self, py::handle timeout) {
  Sample sample = !self.kept.is_empty()
                      ? self.kept.take()
                      : in_slices(Deadline(timeout), [&](Timeout time) { return self.subscriber.take(time); });
  if (sample) self.kept.run_handlers([&] { return std::move(sample); });
  return sample;
}

PySample checked(const PySubscriber& self, Sample sample) {
  if (!sample) raise_from(self.subscriber, {sample.status()});
  const auto held = std::make_shared<Sample>(std::move(sample));
  return {PyBlock({held->block(), held, true, self.device}), held->note(), held->sequence(), held->missed()};
}

template <class Frame>
py::class_<Frame, PyBlock> define_frame(py::module_& module, const char* name, const char* doc) {
  py::class_<Frame, PyBlock> frame(module, name, py::is_final(), py::custom_type_setup(forbid_new), doc);
  frame.def(
      "release", [](Frame& self) { self.release(); }, "Gives the slot back, as soon as no array or view uses it.");
  define_context(frame, [](Frame& self, bool /*is_unwinding*/) { self.release(); });
  return frame;
}

void define_publisher(py::module_& module) {
  define_frame<PyLoan>(module, "Loan", "A slot to build a frame in. It holds what an earlier frame left.");
  py::class_<PyPublisher, std::shared_ptr<PyPublisher>> publisher(
      module, "Publisher", "Hands each frame to many subscribers, who come and go while it makes no call.");
  publisher
      .def(py::init(&make_publisher), "address"_a, "size"_a,
           "Holds an address or a list of them, for frames of up to `size` bytes. See docs/reference/topics.md.")
      .def_property_readonly(
          "addresses",
          [](const PyPublisher& self) {
            std::vector<std::string> all(self.addresses);
            for (std::size_t index = 0; index < all.size(); ++index) all[index] = self.publisher->address(index);
            return all;
          },
          "Its addresses, with the ports that were picked.")
      .def_property_readonly(
          "address", [](const PyPublisher& self) { return self.publisher->address(); }, "The first of them.")
      .def("loan", loan, "timeout"_a = py::none(), "Waits for a free slot.")
      .def("publish", publish, "frame"_a, "size"_a = py::none(), "note"_a = 0,
           "Hands a Loan, or its first `size` bytes, to every subscriber. Arrays over it must not be written "
           "afterwards.")
      .def(
          "subscribers", [](const PyPublisher& self) { return self.publisher->subscribers(); },
          "How many get the frames from now on.")
      .def(
          "close", [](const PyPublisher& self, py::handle timeout) { close(self, timeout_of(timeout)); },
          "timeout"_a = py::none(), "Frees the addresses, and waits until the frames have left for other hosts.")
      .def(
          "abort", [](const PyPublisher& self) { without_gil([&] { self.publisher->abort(); }); },
          "Ends it now, as a death would.")
      .def(
          "reason", [](const PyPublisher& self) { return self.publisher->reason(); },
          "Why a call last failed, or a subscriber was turned away.");
  define_context(publisher, [](const PyPublisher& self, bool is_unwinding) {
    if (!is_unwinding) return close(self, forever);
    std::ignore = close_interruptibly(self.publisher, 1s);
  });
}

void define_subscriber(py::module_& module) {
  define_frame<PySample>(module, "Sample",
                         "A read-only frame. Its slot is not rewritten while this, or an array over it, lasts.")
      .def_property_readonly(
          "note", [](const PySample& self) { return self.note; }, "The number that the publisher attached.")
      .def_property_readonly(
          "sequence", [](const PySample& self) { return self.sequence; },
          "How many frames were published before this one.")
      .def_property_readonly(
          "missed", [](const PySample& self) { return self.missed; },
          "The frames between this one and the subscriber's last.");

  const auto close = [](PySubscriber& self) { without_gil([&] { self.subscriber.close(); }); };
  py::class_<PySubscriber, std::shared_ptr<PySubscriber>> subscriber(
      module, "Subscriber", "Takes a publisher's frames. Iterating yields them until it has closed.");
  subscriber
      .def(py::init(&subscribe), "address"_a, "timeout"_a = py::none(),
           "Tries until the timeout, so either side may start first. See docs/reference/topics.md.")
      .def(
          "take", [](PySubscriber& self, py::handle timeout) { return checked(self, next_sample(self, timeout)); },
          "timeout"_a = py::none(), "The next Sample, or with keep='newest' the latest that is new.")
      .def("__iter__", [](py::object self) { return self; })
      .def("__next__",
           [](PySubscriber& self) {
             Sample sample = next_sample(self, py::none());
             if (sample.status() == Status::closed) throw py::stop_iteration();
             return checked(self, std::move(sample));
           })
      .def_property_readonly(
          "missed", [](const PySubscriber& self) { return self.subscriber.missed(); },
          "All the frames that it has missed so far.")
      .def_property_readonly(
          "in_place", [](const PySubscriber& self) { return self.subscriber.in_place(); },
          "Whether samples are the publisher's own slots, and not copies.")
      .def("close", close, "Leaves the topic. Every take, also one that is waiting, then raises CancelledError.");
  define_context(subscriber, [close](PySubscriber& self, bool /*is_unwinding*/) { close(self); });
}

}  // namespace

void define_topics(py::module_& module) {
  define_publisher(module);
  define_subscriber(module);
  require_init<PyPublisher>();
  require_init<PySubscriber>();
}

}  // namespace hetcomm::python
