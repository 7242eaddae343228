// Makes a program a worker that `hetbench run --contender` can measure. See docs/how-to/own-library.md.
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
//   class Window;                      One-sided access: see below.
//   class Publisher;  class Subscriber;  One to many: see below.
//
//   static constexpr bool queues_sends = true;      `send` never waits for the other side to receive.
//   static constexpr bool loans_are_copied = true;  The receiver gets a copy of a loan, and not the same memory.
//   static constexpr bool unreliable = true;        Messages may be lost.
//
// To skip a case, throw Unsupported from the constructor on both sides. From `start`, it skips all cases.
//
// `send` and any one way to receive run `latency`, `throughput`, `handoff` and `overlap`. `try_receive` or
// `receive_for` adds `jitter`, `flows`, `loaded` and `incast`, and an unreliable contender needs one of them.
// `try_receive` gets the same buffer until it returns true. Requests or `queues_sends` add `bidirectional`, and
// `jitter` and `loaded` over 4 KiB. A loan is used in `handoff`, and in every suite if there is no other way to send.
// With --no-touch outside `handoff`, or with --memory heap, hetbench copies the payload into a loan, unless it is
// untouched and `loans_are_copied`. No contender of this kind runs `setup`, `recovery`, `idle`, messages of 16 blocks,
// or device memory.
//
// A Window runs `write`, `read`, `random` and `atomic`, and a class may have nothing else. The side that listens makes
// the accesses, and the other is their passive target.
//
//   Window(const Side&, size_t bytes, size_t targets);  Connects. The target exposes that many regions of `bytes`,
//                                                       and the other side has one.
//   std::byte* memory(target);           That region of this side.
//   void write(target, to, from, size);  Starts a copy from the offset `from` here to the offset `to` there.
//   void flush();                        Returns once all writes have arrived.
//   void read(offset, size);             Copies from region 0 to the same offset here, and waits for that.
//   std::uint64_t fetch_add(offset);     Optional. Adds one to a word of region 0, and returns its old value.
//   void meet();                         Optional. A barrier, for a target that must serve accesses while it waits.
//
// A Publisher and a Subscriber run `fanout`. No frame may be lost, so a publisher that is ahead must wait. A Topic has
// the topic's `name`, the `size` of a frame, the `slots` that the publisher may be ahead by, the number of `readers`,
// and a `site` with this side's `transport`, IP `address` and `wait`.
//
//   Publisher(const Topic&);  std::string address();  Binds, and tells the subscribers where.
//   void await_subscribers();                         Returns once all are connected.
//   Bytes loan();  void publish();                    Gives the memory for a frame, and sends it.
//   void flush();                                     After this, frames arrive though the publisher makes no call.
//   Subscriber(const Topic&, const std::string& address);
//   ConstBytes take();                                Waits for the next frame, and shows it until the next call.
//
// Between its slices a worker is stopped with SIGSTOP, along with all that it started. The two objects are destroyed
// only when both are done. A slice that hangs fails after 10 s, and `start` after 30 s. Before a size is first timed,
// every byte of some messages is checked; later only each slice's last ones are, so a rare fault can pass. A worker may
// print anything, which is shown only if it dies, but must not read standard input. What it starts is killed when it
// ends, unless that leaves its process group.
//
// A worker needs no hetcomm at run time, and may be a script that ends in `exec build/mine "$@"`. With --hosts it must
// be at the same path on each, and only contenders with `Reach::host` run between them. To build it from hetcomm's
// sources, set HETCOMM_HARNESS to ON before adding them.
#pragma once

#include <cstdint>
#include <hetbench/detail/adapted_stack.hpp>
#include <hetbench/side.hpp>
#include <string>
#include <vector>

namespace hetbench {

/// The farthest peer that a contender can reach.
enum class Reach : std::uint8_t { process, host };

/// A name has up to 48 characters, and its stack may not be one of hetbench's own. The usual baseline is the best of
/// hetbench's own between processes, and between hosts `sockets/tcp`, or `sockets/udp` if it is unreliable.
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
/// It may offer up to 64 contenders, of one class or several.
int run_worker(int argc, char** argv, const std::vector<Offer>& offers);

}  // namespace hetbench
