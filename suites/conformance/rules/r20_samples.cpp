// R20 Samples: one is never rewritten while it is held, and cannot be written to.
#include <sys/mman.h>

#include <fstream>

#include "support/faults.hpp"
#include "support/resources.hpp"
#include "support/topics.hpp"

namespace hetcomm::conformance {
namespace {

Scope in_place() { return topics().on(threads | local_processes); }

CONFORMANCE(R20, HeldSamplesStayWholeAndHoldNobodyBack, natural()) {
  for (const Keep keep : {Keep::newest, Keep::all}) {
    // Together they hold more frames than there are slots.
    Source source({.size = 5000, .slots = 2, .when_full = keep == Keep::all ? WhenFull::skip : WhenFull::wait});
    const Peer peer([](Side& other) {
      Follower follower(other, other.hear() == "all" ? Keep::all : Keep::newest);
      std::vector<Sample> held;
      while (held.size() < 7) {
        held.push_back(follower.take());
        other.signal();
      }
      follower.take_all();
      for (const Sample& sample : held) must_be_whole(sample);
    });
    peer.tell(keep == Keep::all ? "all" : "newest");
    source.invite(peer);
    for (int frame = 0; frame < 100; ++frame) {
      source.publish(source.publisher.loan(0s));
      if (frame < 7) peer.await();
    }
    must(source.publisher.close(patience));
  }
}

CONFORMANCE(R20, LoansAndSamplesOutliveBothSides, topics()) {
  must_leak_in_no_order([](const std::array<int, 4>& order) {
    std::optional<Source> source(std::in_place, PublisherOptions{.size = 5000, .slots = 3});
    std::optional<Follower> follower(source->subscribe());
    source->publish();
    Sample sample = follower->take();
    Loan loan = source->publisher.loan(patience);
    for (const int step : order) {
      if (step == 0) source.reset();
      if (step == 1) follower.reset();
      if (step == 2) sample = {};
      if (step == 3) loan = {};
      if (source && !follower) source->publish(10);
      if (loan) std::ranges::fill(loan.bytes(), std::byte{0xff});
      if (sample) must_be_whole(sample);
    }
  });
}

CONFORMANCE(R20, TheKernelKeepsASampleReadOnly, in_place()) {
  Source source({.size = 2 * mib, .slots = 1});
  const Peer peer([](Side& other) {
    Follower follower(other, Keep::newest);
    EXPECT_TRUE(follower.subscriber.in_place());
    const Sample sample = follower.take();
    EXPECT_TRUE(a_store_faults(&sample.bytes().front()));
    EXPECT_TRUE(a_store_faults(&sample.bytes().back()));
    EXPECT_NE(::mprotect(const_cast<std::byte*>(sample.bytes().data()), 1, PROT_READ | PROT_WRITE), 0);
    must(copy(sample.block().first(1), "x"), Status::invalid_argument);
    other.meet();
    EXPECT_EQ(sample.bytes()[7], std::byte{77}) << "the sample is the slot itself";
  });
  source.invite(peer);
  Loan loan = source.publisher.loan(patience);
  const std::span<std::byte> slot = loan.bytes();
  source.publish(std::move(loan));
  peer.await();
  slot[7] = std::byte{77};
  peer.signal();
}

/// The kernel's count for the whole host would take in other checks, so this adds up the shares of this process.
std::size_t shared_kib() {
  std::ifstream rollup("/proc/self/smaps_rollup");
  for (std::string word; rollup >> word;) {
    if (std::size_t size = 0; word == "Pss_Shmem:" && rollup >> size) return size;
  }
  throw NotAvailable("the kernel does not tell a process's shared memory");
}

CONFORMANCE(R20, SixtyFourReadersShareTheSlots, in_place()) {
  const std::size_t before = shared_kib();
  Source source({.size = mib, .slots = 16});
  std::vector<Follower> followers;
  while (followers.size() < 64)
    followers.emplace_back(source.subscribe(followers.size() % 2 == 0 ? Keep::all : Keep::newest));
  EXPECT_EQ(source.publisher.subscribers(), 64);
  for (int frame = 0; frame < 40; ++frame) {
    source.publish();
    for (Follower& follower : followers) {
      const Sample sample = follower.subscriber.take(patience);
      EXPECT_EQ(sample.sequence(), frame);
      if (frame == 39) must_be_whole(sample);
    }
  }
  EXPECT_LT(shared_kib() - before, (16 + 8) * kib) << "KiB, of which the slots are 16 MiB";
}

CONFORMANCE(R20, AForkedChildsCopiesTouchNothing, lossless_topics().on(local_processes | plain_tcp)) {
  std::optional<Source> source(std::in_place, PublisherOptions{.size = 5000, .slots = 2});
  std::optional<Follower> follower(source->subscribe(Keep::newest));
  source->publish();
  Sample sample = follower->take();
  Loan loan = source->publisher.loan(patience);
  in_forked_child([&] {
    must(source->publisher.loan(patience).status(), Status::failed);
    must(source->publisher.publish(std::move(loan)), Status::failed);
    must(follower->subscriber.take(patience).status(), Status::failed);
    must_mention(source->publisher.reason(), "fork");
    must_mention(follower->subscriber.reason(), "fork");
    sample = {};
    loan = {};
    follower.reset();
    source.reset();
  });
  source->publish(std::move(loan));
  source->publish(10);
  must_be_whole(sample);
  while (follower->next != source->published) (void)follower->take();
}

}  // namespace
}  // namespace hetcomm::conformance
