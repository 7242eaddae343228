// The suite as a program: an ordinary GoogleTest one, a worker for `hetbench validate`, or a check's second process.
#include <getopt.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>
#include <optional>

#include <gtest/gtest.h>

#include "support/capabilities.hpp"
#include "support/device_kinds.hpp"
#include "support/fabrics.hpp"
#include "support/far_host.hpp"
#include "support/network.hpp"
#include "support/peer.hpp"

namespace hetcomm::conformance {
namespace {

constexpr std::string_view usage = R"(Usage: hetcomm-conformance [--gtest_... ] [OPTION...]
  --tier=quick|slow|soak  the cases to offer to GoogleTest (quick)
  --seed=N                for the random checks (1)
  --soak-ms=N, --soak-kills=N  the soak ends at whichever comes first
  --via=NAME              adds libfabric: hetcomm/ofi, or hetcomm/ofi-PROVIDER
  --memory=NAME           adds device memory: KIND, KIND@DEVICE, or KIND:KIND for unlike ends
  --need-tools            fail where a program such as socat is missing
  --list                  print name, rule, transport, contender, memory and tier of every case
  --run=CASE              run one case, and end with a line "verdict: ..."
  --stand-by=ADDRESS      start the peers of another host's cases, for hetbench validate --hosts
HETCOMM_CONFORMANCE_PEER names a program to play the peers in place of this one, such as a build for another processor.
)";
constexpr std::array<std::string_view, 3> tier_names{"quick", "slow", "soak"};

std::string_view tier_of(const Case& one) { return tier_names.at(static_cast<std::size_t>(one.check->scope.tier)); }

struct Arguments {
  bool list = false;
  std::string tier = "quick";
  std::string run, stand_by;
  std::optional<std::size_t> role;
};

Arguments parse(int argc, char** argv) {
  const std::array<option, 12> known{{{"list", no_argument, nullptr, 'l'},
                                      {"need-tools", no_argument, nullptr, 'n'},
                                      {"tier", required_argument, nullptr, 't'},
                                      {"via", required_argument, nullptr, 'v'},
                                      {"memory", required_argument, nullptr, 'y'},
                                      {"run", required_argument, nullptr, 'r'},
                                      {"role", required_argument, nullptr, 'p'},
                                      {"seed", required_argument, nullptr, 's'},
                                      {"stand-by", required_argument, nullptr, 'b'},
                                      {"soak-ms", required_argument, nullptr, 'm'},
                                      {"soak-kills", required_argument, nullptr, 'k'},
                                      {}}};
  Arguments arguments;
  for (int found = 0; (found = ::getopt_long(argc, argv, "", known.data(), nullptr)) != -1;) {
    if (found == '?') throw std::invalid_argument("unknown option");
    if (found == 'l') arguments.list = true;
    if (found == 'n') settings().need_tools = true;
    if (found == 't') arguments.tier = optarg;
    if (found == 'v') add_fabrics(optarg);
    if (found == 'y') add_named_memory(optarg);
    if (found == 'r') arguments.run = optarg;
    if (found == 'b') arguments.stand_by = optarg;
    if (found == 'p') arguments.role = std::stoul(optarg);
    if (found == 's') settings().seed = std::stoull(optarg);
    if (found == 'm') settings().soak_time = std::chrono::milliseconds(std::stoll(optarg));
    if (found == 'k') settings().soak_kills = std::stoull(optarg);
  }
  if (optind != argc) throw std::invalid_argument(std::string("unexpected argument ") + argv[optind]);
  if (std::ranges::count(tier_names, arguments.tier) == 0) throw std::invalid_argument("no tier " + arguments.tier);
  return arguments;
}

class CaseTest : public testing::Test {
 public:
  explicit CaseTest(Case one) { current() = std::move(one); }

 private:
  void TestBody() override {
    record_failures([] {
      try {
        require_address_family();
        require_rdma_device();
        require_memory_kind();
        require_capabilities();
        current().check->body();
      } catch (const Unsupported& reason) {
        GTEST_SKIP() << "unsupported: " << reason.what();
      } catch (const NotAvailable& reason) {
        GTEST_SKIP() << "not available: " << reason.what();
      }
    });
  }
};

void offer(const Case& one) {
  const std::string& rule = one.check->rule;
  testing::RegisterTest(rule.c_str(), one.name.c_str() + rule.size() + 1, nullptr, nullptr, __FILE__, __LINE__,
                        [one] { return new CaseTest(one); });
}

/// Prints failures as they happen, and nothing else but the verdict.
class VerdictPrinter : public testing::EmptyTestEventListener {
 public:
  static void install() {
    auto& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new VerdictPrinter);
  }

 private:
  void OnTestPartResult(const testing::TestPartResult& part) override {
    std::string_view message = part.message();
    if (part.skipped()) verdict_ = message.substr(0, message.find('\n'));
    if (!part.failed()) return;
    if (message.starts_with("Failed\n")) message.remove_prefix(message.find('\n') + 1);
    if (part.file_name() != nullptr) std::cout << ::basename(part.file_name()) << ':' << part.line_number() << ": ";
    std::cout << message << '\n' << std::flush;
  }
  void OnTestEnd(const testing::TestInfo& test) override {
    std::cout << "verdict: " << (test.result()->Failed() ? "fail" : verdict_) << '\n' << std::flush;
  }

  std::string verdict_ = "pass";
};

int list_cases() {
  for (const Case& one : cases()) {
    std::cout << one.name << ' ' << one.check->rule << ' ' << one.transport->label << ' ' << one.transport->via << ' '
              << (one.check->scope.every_memory ? one.memory->name : "any") << ' ' << tier_of(one) << '\n';
  }
  return 0;
}

int run_one(const Arguments& arguments) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  add_fabric_of_case(arguments.run);
  add_memory_of_case(arguments.run);
  const std::vector<Case> siblings = cases(arguments.run);
  const auto one = std::ranges::find(siblings, arguments.run, &Case::name);
  if (one == siblings.end()) throw std::invalid_argument("no case " + arguments.run);
  VerdictPrinter::install();
  if (!arguments.role) {
    offer(*one);
    return RUN_ALL_TESTS();
  }
  current() = *one;
  record_failures([&] { play_role(*arguments.role); });
  return testing::Test::HasFailure() ? 1 : 0;
}

int run(const Arguments& arguments) {
  if (arguments.list) return list_cases();
  if (!arguments.stand_by.empty()) return stand_by(arguments.stand_by);
  if (!arguments.run.empty()) return run_one(arguments);
  for (const Case& one : cases()) {
    if (tier_of(one) == arguments.tier) offer(one);
  }
  const int status = RUN_ALL_TESTS();
  if (testing::UnitTest::GetInstance()->test_to_run_count() == 0) throw std::invalid_argument("no case was selected");
  return status;
}

}  // namespace
}  // namespace hetcomm::conformance

int main(int argc, char** argv) {
  namespace conformance = hetcomm::conformance;
  testing::InitGoogleTest(&argc, argv);
  // An ignored SIGPIPE is inherited, and would hide a library that raises it.
  std::signal(SIGPIPE, SIG_DFL);
  try {
    return conformance::run(conformance::parse(argc, argv));
  } catch (const std::logic_error& error) {
    std::cerr << "hetcomm-conformance: " << error.what() << '\n' << conformance::usage;
    return 2;
  }
}
