// The C constants are frozen, and are converted by a cast. A C++ enumerator that changes its value stops the build
// here.
#include <hetcomm/hetcomm.h>
#include <hetcomm/topic.hpp>

namespace hetcomm::c {
namespace {

template <class Enum, std::size_t count>
constexpr bool same(const Enum (&enumerators)[count], const int (&constants)[count]) {
  for (std::size_t index = 0; index < count; ++index) {
    if (static_cast<int>(enumerators[index]) != constants[index]) return false;
  }
  return true;
}

static_assert(same({Status::ok, Status::timed_out, Status::truncated, Status::cancelled, Status::closed,
                    Status::disconnected, Status::busy, Status::unsupported, Status::invalid_argument, Status::failed},
                   {HETCOMM_OK, HETCOMM_TIMED_OUT, HETCOMM_TRUNCATED, HETCOMM_CANCELLED, HETCOMM_CLOSED,
                    HETCOMM_DISCONNECTED, HETCOMM_BUSY, HETCOMM_UNSUPPORTED, HETCOMM_INVALID_ARGUMENT,
                    HETCOMM_FAILED}));
static_assert(same({Route::none, Route::direct, Route::buffered, Route::mapped, Route::in_place, Route::staged},
                   {HETCOMM_ROUTE_NONE, HETCOMM_ROUTE_DIRECT, HETCOMM_ROUTE_BUFFERED, HETCOMM_ROUTE_MAPPED,
                    HETCOMM_ROUTE_IN_PLACE, HETCOMM_ROUTE_STAGED}));
static_assert(same({Delivery::natural, Delivery::reliable, Delivery::unreliable},
                   {HETCOMM_DELIVERY_NATURAL, HETCOMM_DELIVERY_RELIABLE, HETCOMM_DELIVERY_UNRELIABLE}));
static_assert(same({Waiting::adaptive, Waiting::spin, Waiting::sleep},
                   {HETCOMM_WAITING_ADAPTIVE, HETCOMM_WAITING_SPIN, HETCOMM_WAITING_SLEEP}));
static_assert(same({Progress::on_call, Progress::thread}, {HETCOMM_PROGRESS_ON_CALL, HETCOMM_PROGRESS_THREAD}));
static_assert(same({Priority::normal, Priority::urgent, Priority::bulk},
                   {HETCOMM_PRIORITY_NORMAL, HETCOMM_PRIORITY_URGENT, HETCOMM_PRIORITY_BULK}));
static_assert(same({Access::none, Access::read, Access::write, Access::read_write},
                   {HETCOMM_ACCESS_NONE, HETCOMM_ACCESS_READ, HETCOMM_ACCESS_WRITE, HETCOMM_ACCESS_READ_WRITE}));
static_assert(same({Support::absent, Support::emulated, Support::native},
                   {HETCOMM_SUPPORT_ABSENT, HETCOMM_SUPPORT_EMULATED, HETCOMM_SUPPORT_NATIVE}));
static_assert(same({Feature::reliable, Feature::unreliable, Feature::multicast, Feature::messages, Feature::notes,
                    Feature::peer_detection, Feature::zero_copy, Feature::one_sided, Feature::atomics,
                    Feature::direct_access, Feature::unstaged, Feature::realtime},
                   {HETCOMM_FEATURE_RELIABLE, HETCOMM_FEATURE_UNRELIABLE, HETCOMM_FEATURE_MULTICAST,
                    HETCOMM_FEATURE_MESSAGES, HETCOMM_FEATURE_NOTES, HETCOMM_FEATURE_PEER_DETECTION,
                    HETCOMM_FEATURE_ZERO_COPY, HETCOMM_FEATURE_ONE_SIDED, HETCOMM_FEATURE_ATOMICS,
                    HETCOMM_FEATURE_DIRECT_ACCESS, HETCOMM_FEATURE_UNSTAGED, HETCOMM_FEATURE_REALTIME}));
static_assert(same({AtomicOp::Kind::add, AtomicOp::Kind::swap, AtomicOp::Kind::compare_swap},
                   {HETCOMM_ATOMIC_ADD, HETCOMM_ATOMIC_SWAP, HETCOMM_ATOMIC_COMPARE_SWAP}));
static_assert(same({Keep::all, Keep::newest}, {HETCOMM_KEEP_ALL, HETCOMM_KEEP_NEWEST}));
static_assert(same({WhenFull::wait, WhenFull::skip}, {HETCOMM_WHEN_FULL_WAIT, HETCOMM_WHEN_FULL_SKIP}));
static_assert(max_blocks == HETCOMM_MAX_BLOCKS && sizeof(Token) == sizeof(hetcomm_token));

}  // namespace
}  // namespace hetcomm::c
