// Publishers and subscribers.
#include "arguments.hpp"
#include "handles.hpp"
#include "options.hpp"

using namespace hetcomm;
using namespace hetcomm::c;

namespace {

/// The most that `PublisherOptions::max_held` can be. A subscriber that holds more allocates their handles once.
constexpr std::size_t reserved_samples = 64;

/// The whole of a call that waits for a Loan or a Sample.
template <class Handle, class Source, class Wait>
hetcomm_status create_held(Handle** out, const Source& source, Wait wait) {
  Status status = Status::ok;
  Handle* const handle = make<Handle>([&] {
    auto held = wait();
    status = held.status();
    return Object<Handle>{std::move(held)};
  });
  if (status == Status::ok) {
    *out = handle;
  } else {
    dispose(handle);
  }
  return explained(status, &source);
}

}  // namespace

hetcomm_status hetcomm_publisher_create(const char* const* addresses, size_t count,
                                        const hetcomm_publisher_options* options, hetcomm_publisher** publisher) {
  return create(publisher, "publisher", [&] {
    const PublisherOptions wanted = options_of(options);
    return Object<hetcomm_publisher>{Publisher(addresses_of(addresses, count), wanted),
                                     {pool_of<hetcomm_loan>, wanted.slots + 1}};
  });
}

hetcomm_status hetcomm_publisher_address(const hetcomm_publisher* publisher, size_t index, char* text,
                                         size_t capacity) {
  return guarded([&] { copy_text(use(publisher, "publisher").publisher.address(index), text, capacity); });
}

hetcomm_status hetcomm_publisher_loan(hetcomm_publisher* publisher, hetcomm_timeout timeout, hetcomm_loan** loan) try {
  *required(loan, "loan") = nullptr;
  Publisher& own = use(publisher, "publisher").publisher;
  return create_held(loan, own, [&] { return own.loan(timeout_of(timeout)); });
} catch (...) {
  return fail_as_thrown();
}

hetcomm_status hetcomm_publisher_publish(hetcomm_publisher* publisher, hetcomm_loan* loan, size_t bytes,
                                         uint32_t note) try {
  Publisher& own = use(publisher, "publisher").publisher;
  const Result result = own.publish(std::move(use(loan, "loan").loan), bytes, note);
  if (result) dispose(loan);
  return explained(result.status, &own);
} catch (...) {
  return fail_as_thrown();
}

hetcomm_status hetcomm_publisher_subscribers(const hetcomm_publisher* publisher, size_t* count) {
  return guarded([&] { *required(count, "count") = use(publisher, "publisher").publisher.subscribers(); });
}

hetcomm_status hetcomm_publisher_reason(const hetcomm_publisher* publisher, char* text, size_t capacity) {
  return guarded([&] { copy_text(use(publisher, "publisher").publisher.reason(), text, capacity); });
}

hetcomm_status hetcomm_publisher_close(hetcomm_publisher* publisher, hetcomm_timeout timeout) try {
  Publisher& own = use(publisher, "publisher").publisher;
  return explained(own.close(timeout_of(timeout)), &own);
} catch (...) {
  return fail_as_thrown();
}

hetcomm_status hetcomm_publisher_abort(hetcomm_publisher* publisher) {
  return guarded([&] { use(publisher, "publisher").publisher.abort(); });
}

hetcomm_status hetcomm_publisher_destroy(hetcomm_publisher* publisher) { return destroy(publisher, "publisher"); }

hetcomm_status hetcomm_loan_bytes(const hetcomm_loan* loan, void** data, size_t* size) {
  return guarded([&] {
    const Block block = use(loan, "loan").loan.block();
    tell(data, block.bytes().data());
    tell(size, block.size());
  });
}

hetcomm_status hetcomm_loan_destroy(hetcomm_loan* loan) { return destroy(loan, "loan"); }

hetcomm_status hetcomm_subscriber_create(const char* address, const hetcomm_subscriber_options* options,
                                         hetcomm_timeout timeout, hetcomm_subscriber** subscriber) {
  return create(subscriber, "subscriber", [&] {
    return Object<hetcomm_subscriber>{
        Subscriber(required(address, "address"), options_of(options), timeout_of(timeout)),
        {pool_of<hetcomm_sample>, reserved_samples + 1}};
  });
}

hetcomm_status hetcomm_subscriber_take(hetcomm_subscriber* subscriber, hetcomm_timeout timeout,
                                       hetcomm_sample** sample) try {
  *required(sample, "sample") = nullptr;
  Subscriber& own = use(subscriber, "subscriber").subscriber;
  return create_held(sample, own, [&] { return own.take(timeout_of(timeout)); });
} catch (...) {
  return fail_as_thrown();
}

hetcomm_status hetcomm_subscriber_missed(const hetcomm_subscriber* subscriber, uint64_t* missed) {
  return guarded([&] { *required(missed, "missed") = use(subscriber, "subscriber").subscriber.missed(); });
}

hetcomm_status hetcomm_subscriber_in_place(const hetcomm_subscriber* subscriber, int32_t* in_place) {
  return guarded(
      [&] { *required(in_place, "in_place") = use(subscriber, "subscriber").subscriber.in_place() ? 1 : 0; });
}

hetcomm_status hetcomm_subscriber_close(hetcomm_subscriber* subscriber) {
  return guarded([&] { use(subscriber, "subscriber").subscriber.close(); });
}

hetcomm_status hetcomm_subscriber_destroy(hetcomm_subscriber* subscriber) { return destroy(subscriber, "subscriber"); }

hetcomm_status hetcomm_sample_frame(const hetcomm_sample* sample, hetcomm_frame* frame) {
  return guarded([&] {
    const Sample& own = use(sample, "sample").sample;
    write_structure({.data = own.bytes().data(),
                     .size = own.block().size(),
                     .sequence = own.sequence(),
                     .missed = own.missed(),
                     .note = own.note()},
                    frame, "frame");
  });
}

hetcomm_status hetcomm_sample_destroy(hetcomm_sample* sample) { return destroy(sample, "sample"); }
