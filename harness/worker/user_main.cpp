// The `main` of a worker that is built on hetbench/contender.hpp.
#include <cstdio>
#include <hetbench/contender.hpp>

#include "base/errors.hpp"
#include "worker/protocol.hpp"
#include "worker/serve.hpp"

namespace hetbench {
namespace {

void describe(const std::vector<Offer>& offers) {
  protocol::Offers all;
  for (const Offer& offer : offers) {
    const Description& one = offer.description;
    all.contenders.push_back(
        {one.name, one.summary, one.library, one.reach == Reach::host, offer.unreliable, one.baseline});
  }
  std::fflush(stdout);
  protocol::send(STDOUT_FILENO, all);
}

int work(const Identity& identity, const std::vector<Offer>& offers) {
  static const auto offer =
      std::ranges::find(offers, identity.via, [](const Offer& one) { return one.description.name; });
  if (offer == offers.end()) return refuse("this worker does not offer " + identity.via);
  const auto start = [](const Place& place, Peers& peers) {
    offer->adapter.start(place, peers);
    return offer->description.library;
  };
  serve({start, offer->adapter.run}, identity, false);
}

}  // namespace

const std::vector<int>& spare_cpus() { return cpus_left_over(); }

int run_worker(int argc, char** argv, const std::vector<Offer>& offers) {
  const std::string command = argc > 1 ? argv[1] : "";
  try {
    if (command == "worker") return work(Identity({argv + 2, argv + argc}), offers);
  } catch (const std::exception& error) {
    tell_user(error.what() + std::string("\n"));
    return exit_failure;
  }
  if (command == "--version") {
    describe(offers);
    return exit_success;
  }
  tell_user(std::string("This is a worker for hetbench. Run: hetbench run --contender ") + argv[0] + "\n");
  return exit_usage;
}

}  // namespace hetbench
