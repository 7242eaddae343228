// What a user's class can do, by the members that it has. hetbench/contender.hpp describes them.
#pragma once

#include <hetbench/side.hpp>

#include "performance/stack.hpp"

namespace hetbench::detail {

/// No conversion counts but that of one span to another. It would take an error code for "a message has come", or
/// leave a view of a container that is gone.
template <class Given, class Wanted>
concept Is = std::same_as<Given, Wanted> || (std::same_as<Given, Bytes> && std::same_as<Wanted, ConstBytes>);

// clang-format off
template <class T>
concept Sends = requires(T own, ConstBytes message) { { own.send(message) } -> std::same_as<void>; };
template <class T>
concept StartsSends = requires(T own, ConstBytes message) { own.start_send(message); own.wait_send(); };
template <class T>
concept Loans = requires(T own, std::size_t size) { { own.loan(size) } -> Is<Bytes>; own.send_loan(); };

// With a buffer in `Into`, each of these is the form that fills it. With nothing, it is the form that shows the message.
template <class T, class Result, class... Into>
concept Waits = requires(T own, Into... into) { { own.receive(into...) } -> Is<Result>; };
template <class T, class Result, class... Into>
concept Polls = requires(T own, Into... into) { { own.try_receive(into...) } -> Is<Result>; };
template <class T, class Result, class... Into>
concept WaitsFor = requires(T own, Into... into, nanoseconds limit) {
  { own.receive_for(into..., limit) } -> Is<Result>;
};
// clang-format on

template <class T>
concept ShowsMessages = Waits<T, ConstBytes> || Polls<T, ConstBytes> || WaitsFor<T, ConstBytes>;

// A class that has both forms is measured with those that show the message.
template <class T>
concept CanWait = Waits<T, ConstBytes> || (!ShowsMessages<T> && Waits<T, void, Bytes>);
template <class T>
concept CanPoll = Polls<T, ConstBytes> || (!ShowsMessages<T> && Polls<T, bool, Bytes>);
template <class T>
concept CanWaitFor = WaitsFor<T, ConstBytes> || (!ShowsMessages<T> && WaitsFor<T, bool, Bytes>);

template <class T>
concept CanSend = Sends<T> || StartsSends<T> || Loans<T>;
template <class T>
concept CanReceive = CanWait<T> || CanPoll<T> || CanWaitFor<T>;
template <class T>
concept CanStopWaiting = CanPoll<T> || CanWaitFor<T>;

template <class T>
concept HasWindow = requires { typename T::Window; };
template <class T>
concept Unreliable = T::unreliable;
template <class T>
concept CopiesLoans = T::loans_are_copied;
/// Both sides may then send at once, with no fear that each waits for the other.
template <class T>
concept QueuesSends = StartsSends<T> || Unreliable<T> || T::queues_sends;

}  // namespace hetbench::detail
