// Makes a program a worker that `hetbench run --contender` can measure. docs/contenders.md is the guide.
//
// A contender is a class. hetbench makes one object of it in each of two processes, afresh for every slice of a few
// milliseconds, and calls it from one thread. Errors are exceptions. It needs:
//
//   explicit Mine(const Side& side);   Connects to the other side.
//   void send(ConstBytes message);     Returns once the bytes may be overwritten.
//   void receive(Bytes message);       Waits for the next message, and fills the bytes with it.
//
// It may have these as well, or instead:
//
//   bool try_receive(Bytes message);                     Does not wait.
//   bool receive_for(Bytes message, nanoseconds limit);  Waits no longer than the limit, which may be 0.
//   ConstBytes receive(), try_receive(), receive_for(limit);
//                                      Show the message where it lies, until the next call. Empty if none has come.
//   void start_send(ConstBytes message);  void wait_send();
//                                      Requests. The wait is for the oldest, and every receive must advance them all.
//   void post_receive(Bytes message);  Announces, in order, the buffers that later receives will be given.
//   Bytes loan(std::size_t size);  void send_loan();
//                                      The message is written in the library's memory. One loan is open at a time.
//   Bytes allocate(std::size_t size);  Memory for messages, on a 64-byte boundary, which the destructor frees.
//   static void start(const Job& job); Runs once in each process, after it has been pinned to its CPU.
//   class Window;                      One-sided access: see the guide.
//   class Publisher;  class Subscriber;  One to many: see the guide.
//
//   static constexpr bool queues_sends = true;      `send` never waits for the other side to receive.
//   static constexpr bool loans_are_copied = true;  The receiver gets a copy of a loan, and not the same memory.
//   static constexpr bool unreliable = true;        Messages may be lost.
//
// To skip a case, throw Unsupported from the constructor on both sides. From `start`, it skips all cases.
#pragma once

#include <cstdint>
#include <hetbench/detail/adapted_stack.hpp>
#include <hetbench/side.hpp>
#include <string>
#include <vector>

namespace hetbench {

/// The farthest peer that a contender can reach.
enum class Reach : std::uint8_t { process, host };

struct Description {
  std::string name;       ///< "stack/transport", of lower-case letters, digits and _ . + -
  std::string summary{};  ///< One line for `hetbench list`.
  std::string library{};  ///< Its name and version, which the results keep.
  Reach reach = Reach::process;
  std::string baseline{};  ///< The contender to set it against, if not the usual one.
};

struct Offer {
  Description description;
  bool unreliable;
  Adapter adapter;
};

/// Compiles hetbench's suites around the class, so that its calls are inlined as those of hetbench's own contenders.
template <class Contender>
Offer offer(Description description) {
  return {std::move(description), detail::Unreliable<Contender>, {detail::start<Contender>, detail::run<Contender>}};
}

/// The body of a worker's `main`. Returns its exit code.
int run_worker(int argc, char** argv, const std::vector<Offer>& offers);

}  // namespace hetbench
