// Output as people save it: pasted from terminals, of old versions, and of several runs that may not be alike.
#include <set>

#include <fmt/format.h>

#include "import/support.hpp"

namespace hetbench {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

std::string made_up(const std::string& name) { return sample(("made_up/" + name).c_str()); }

std::string replaced(std::string text, std::string_view part, std::string_view with) {
  EXPECT_THAT(text, HasSubstr(std::string(part)));
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += with.size()) {
    text.replace(at, part.size(), with);
  }
  return text;
}

std::vector<std::string> notes_of(const std::string& text, const ImportOptions& options = {}) {
  return import_files({{"log", text}}, options).notes;
}

/// "latency sockperf/tcp host 64: 10000" for each case.
std::vector<std::string> figures_of(const std::string& text, const ImportOptions& options = {}) {
  std::vector<std::string> figures;
  for (const Case& one : cases_of(text, options)) {
    figures.push_back(fmt::format("{} {} {} {}: {:.0f}", one.suite, one.via, one.memory, one.size, one.estimate.value));
  }
  return figures;
}

std::string osu_run(std::initializer_list<double> megabytes) {
  std::string text = "# OSU MPI Bandwidth Test v7.5\n# Size Bandwidth (MB/s)\n";
  for (int size = 1; const double rate : megabytes) text += fmt::format("{} {:.2f}\n", size *= 2, rate);
  return text;
}

TEST(Pooling, TwoPeersStayApartEvenWithTheSameFigures) {
  const std::string both = made_up("unlike-pooled.txt");
  EXPECT_THAT(figures_of(both, {.size = 64}),
              ElementsAre("latency sockperf/tcp host 64: 10000", "latency sockperf/tcp#2 host 64: 90000"));
  const std::string alike = replaced(both, "90.000", "10.000");
  EXPECT_THAT(notes_of(alike, {.size = 64}), ElementsAre(HasSubstr("its peer is '198.51.100.9 port 11111'")));
  EXPECT_EQ(cases_of(alike, {.size = 64}).at(1).transport, "peer: 198.51.100.9 port 11111");
  const std::string headless = replaced(both, "sockperf: == version #3.10-no.git ==\n", "");
  EXPECT_EQ(figures_of(headless, {.size = 64}), figures_of(both, {.size = 64}));
}

TEST(Pooling, AnySettingThatDiffersKeepsRunsApart) {
  struct Change {
    const char *file, *from, *to;
  };
  for (const auto& [file, from, to] :
       std::initializer_list<Change>{{"perftest_bw.txt", "qps   : 1", "qps   : 4"},
                                     {"perftest_bw.txt", "4096[B]", "1024[B]"},
                                     {"perftest_bw.txt", "Moderation   : 50", "Moderation   : 1"},
                                     {"perftest_bw.txt", "192:00:02:01", "192:00:02:09"},
                                     {"perftest_bw.json", "Mtu: 4096", "Mtu: 1024"},
                                     {"ucx_bw.txt", "(automatic)", "zero-copy"},
                                     {"iperf3_tcp.json", "127.0.0.1", "192.0.2.1"},
                                     {"iperf3_udp.json", "100000000", "110000000"}}) {
    const std::string first = sample(file);
    // perftest's identical rows are one run's.
    const std::string repeat =
        first.find("0.001781") == std::string::npos ? first : replaced(first, "0.001781", "0.001782");
    EXPECT_EQ(cases_of(first + '\n' + repeat).size(), 1) << file;
    EXPECT_EQ(cases_of(first + '\n' + replaced(repeat, from, to)).size(), 2) << file << ": " << to;
  }
}

TEST(Pooling, CommandsMustAgreeButForPromptsRedirectionsAndSizes) {
  const auto both = [](const std::string& first, const std::string& second) {
    return cases_of(first + '\n' + osu_run({100}) + second + '\n' + osu_run({110})).size();
  };
  EXPECT_EQ(both("$ mpirun -H a,b osu_bw", "$ mpirun -H a,c osu_bw"), 2);
  EXPECT_EQ(both("$ UCX_TLS=rc \\\n mpirun osu_bw", "$ UCX_TLS=dc \\\n mpirun osu_bw"), 2);
  EXPECT_EQ(both("[me@a 1]$ mpirun osu_bw -m 2:2 | tee 1", "[me@a 2]$ mpirun osu_bw -m 1:2 | tee 2"), 1);
  EXPECT_EQ(both("== osu_bw, run 1", "== osu_bw, run 2"), 1);
}

TEST(Pooling, TwoPopulationsAreNeverAveraged) {
  EXPECT_THAT(figures_of(osu_run({831}) + osu_run({23828})),
              ElementsAre("throughput osu/mpi host 2: 831000000", "throughput osu/mpi#2 host 2: 23828000000"));
  EXPECT_EQ(cases_of(osu_run({831}) + osu_run({832}) + osu_run({23828})).size(), 2);
  EXPECT_EQ(cases_of(osu_run({100}) + osu_run({190}) + osu_run({101}) + osu_run({191})).size(), 2);
  // Two links that differ only at large sizes are apart at all of them.
  EXPECT_EQ(cases_of(osu_run({1, 2, 4, 4}) + osu_run({1, 2, 4, 8})).size(), 8);
  const std::string repeats = osu_run({100, 200}) + osu_run({110, 220});
  EXPECT_THAT(cases_of(repeats).at(0).rounds, ElementsAre(100e6, 110e6));
  EXPECT_THAT(notes_of(repeats), ElementsAre(HasSubstr("pooled 2 runs of throughput for osu/mpi")));
}

TEST(Pooling, TheOrderOfTheRunsDecidesNothing) {
  using Pools = std::multiset<std::multiset<double>>;
  for (const Pools& expected : {Pools{{10, 10, 45}, {200}}, Pools{{10, 14}, {20, 28}, {40}},
                                Pools{{10, 10}, {20}, {45}}, Pools{{10, 10, 11, 20, 45}}, Pools{{10, 14}, {100}}}) {
    std::vector<double> rates;
    for (const auto& pool : expected) rates.insert(rates.end(), pool.begin(), pool.end());
    do {
      std::string text;
      for (const double rate : rates) text += osu_run({rate});
      Pools found;
      for (Case& one : cases_of(text)) {
        for (double& round : one.rounds) round /= 1e6;
        found.emplace(one.rounds.begin(), one.rounds.end());
      }
      ASSERT_EQ(found, expected) << text;
    } while (std::ranges::next_permutation(rates).found);
  }
}

TEST(Pooling, ExportedVariablesKeepRunsApart) {
  const std::string run = "$ mpirun osu_bw\n" + osu_run({100});
  const std::string rc = "$ export HOME=/a UCX_TLS=rc\n" + run;
  const std::vector<Case> cases = cases_of(rc + "[me@a]$ cd x && export UCX_TLS=\"dc\"\n" + run + run);
  ASSERT_EQ(cases.size(), 2);
  EXPECT_EQ(cases[1].transport, "$UCX_TLS: dc");
  EXPECT_EQ(cases[1].rounds.size(), 2);
  EXPECT_EQ(cases_of(rc + rc + run).size(), 1);
  EXPECT_THAT(notes_of(rc + "$ unset UCX_TLS\n" + run), ElementsAre(HasSubstr("$UCX_TLS is 'unset', and not 'rc'")));
  EXPECT_EQ(cases_of(osu_run({100}) + "export A=1\n" + osu_run({100})).size(), 2);
}

TEST(Sessions, AnOsuTitleNeedNotNameTheDevice) {
  const auto memory = [](const std::string& arguments, const ImportOptions& options = {}) {
    return only("$ srun -n 2 osu_bw " + arguments + '\n' + osu_run({100}), options).memory;
  };
  EXPECT_EQ(memory("-d cuda D D"), "cuda");
  EXPECT_EQ(memory("--accelerator=rocm H D"), "host:hip");
  EXPECT_EQ(memory("D D", {.memory = "cuda"}), "cuda");
  EXPECT_EQ(memory("-d cuda H H", {.memory = "cuda"}), "host");
  EXPECT_EQ(memory("", {.memory = "cuda"}), "host");
}

TEST(Sessions, OsuBuffersComeFromTheCommandOrAreAskedFor) {
  const std::string device = made_up("gpu-as-host.txt");
  EXPECT_EQ(figures_of(device).at(0), "throughput osu/mpi cuda 1048576: 41200500000");
  EXPECT_EQ(cases_of(replaced(device, "D D", "-d cuda H H") + device).size(), 4);
  EXPECT_EQ(cases_of(replaced(replaced(device, "D D", "H D"), "CUDA", "ROCM")).at(0).memory, "host:hip");
  EXPECT_THAT(notes_of(replaced(device, "-CUDA", "")), ElementsAre(HasSubstr("despite the D")));
  const std::string bare = from(device, "# OSU");
  EXPECT_THAT(refusal_of(bare), HasSubstr("--memory"));
  EXPECT_THAT(refusal_of(device + bare), HasSubstr("--memory"));
  EXPECT_THAT(refusal_of("$ srun osu_bw H D\n" + device), HasSubstr("--memory"));
  EXPECT_EQ(cases_of("$ for i in 1 2; do srun osu_bw D D; done\n" + bare + bare).at(0).rounds.size(), 2);
  EXPECT_EQ(figures_of(bare, {.memory = "cuda"}), figures_of(device));
  EXPECT_THAT(notes_of(device, {.memory = "hip"}), ElementsAre(HasSubstr("--memory was not used")));
}

TEST(Sessions, OtherToolsDevicesAndSizesComeFromTheCommandToo) {
  EXPECT_EQ(only("$ ib_write_bw --use_cuda=0 a\n" + sample("perftest_bw.txt")).memory, "cuda");
  EXPECT_EQ(only("$ ucx_perftest a -m host,cuda\n" + from(sample("ucx_bw.txt"), "+--------------+")).memory,
            "host:cuda");
  EXPECT_EQ(only("$ sockperf pp -i a -m 256\n" + sample("sockperf_rtt.txt")).size, 256);
  EXPECT_EQ(only("$ iperf3 -c a -u -l 1K\n" + sample("iperf3_udp.txt")).size, 1024);
}

TEST(Sessions, OldUcxHeadingsAreNotTakenForTheTest) {
  const std::string stream = made_up("ucx-old-stream.txt");
  EXPECT_THAT(figures_of(stream), ElementsAre("throughput ucx_perftest/ucx host 65536: 8192000000"));
  EXPECT_EQ(only(replaced(stream, "tag_bw", "ucp_put_bw")).suite, "write");
  EXPECT_EQ(only(replaced(stream, "tag_bw", "ucp_get")).suite, "read");
  const std::string bare = from(stream, "+--");
  EXPECT_THAT(refusal_of(bare), HasSubstr("name the test"));
  EXPECT_EQ(figures_of(bare, {.test = "tag_bw"}), figures_of(stream));
  EXPECT_THAT(refusal_of(bare, {.test = "fast"}), HasSubstr("bad --test"));
  const std::string named_by_server = "| API: protocol layer |\n| Test: UCP put bandwidth |\n" + bare;
  EXPECT_EQ(only(named_by_server).suite, "write");
}

TEST(Sessions, UcxProgressAndASharedTerminal) {
  const std::string progress = made_up("ucx-progress-rows.txt");
  EXPECT_THAT(figures_of(progress, {.size = 8}), ElementsAre("latency ucx_perftest/ucx host 8: 1250"));
  EXPECT_EQ(only(progress).samples, 1'000'000);
  EXPECT_THAT(refusal_of(replaced(progress, " 400000", " 800000")), HasSubstr("name the test"));
  EXPECT_THAT(refusal_of(progress + "+next+----+\n2000000 1.0 1.0 1.0 7.63 7.63 1000000 1000000\n"),
              HasSubstr("a second test"));
  const std::string shared = made_up("ucx-one-terminal.txt");
  EXPECT_THAT(figures_of(shared), ElementsAre("latency ucx_perftest/ucx host 64: 1250"));
  EXPECT_EQ(cases_of(shared + replaced(shared, "tag match", "put")).size(), 2);
}

TEST(Sessions, AUcxServersOutputIsNotGivenToTheNextClient) {
  const auto client = [](const char* file) { return from(sample(file), "+--------------+"); };
  const auto server = [&](const char* file) { return replaced(sample(file), client(file), ""); };
  EXPECT_EQ(only(client("ucx_bw.txt") + server("ucx_bw.txt")).size, 65536);
  for (const std::string& text :
       {server("ucx_final.txt") + client("ucx_bw.txt"), server("ucx_final.txt") + client("ucx_get.txt"),
        client("ucx_final.txt") + server("ucx_final.txt") + client("ucx_final.txt") + server("ucx_final.txt")}) {
    EXPECT_THAT(refusal_of(text), HasSubstr("not of the table that follows"));
  }
}

TEST(Sessions, AnIperfServerGivesTheRateThatItKnows) {
  const std::string json = made_up("iperf3-server-zero.json");
  EXPECT_THAT(figures_of(json), ElementsAre("throughput iperf3/tcp host 131072: 100000000"));
  EXPECT_THAT(notes_of(json), ElementsAre(HasSubstr("the sender's")));
  EXPECT_THAT(refusal_of(replaced(json, "accepted_connection", "connecting_to")), HasSubstr("no data"));
  const std::string text =
      "Accepted connection from 192.0.2.1, port 4000\n[ ID] Interval Transfer Bitrate Retr\n"
      "[  5] 0.00-2.00 sec 191 MBytes 800 Mbits/sec 0 sender\n[  5] 0.00-2.00 sec 0.00 Bytes 0.00 bits/sec receiver\n";
  EXPECT_EQ(figures_of(text, {.size = 131072}), figures_of(json));
}

TEST(Sessions, IperfTextOfOldVersionsAndInPart) {
  const std::string old = made_up("iperf3-complete-refused.txt");
  for (const std::string& text : {old, from(old, "[  4] local"), from(old, "- - -")}) {
    EXPECT_THAT(figures_of(text, {.size = 8192}), ElementsAre("throughput iperf3/udp host 8192: 37500000"));
    EXPECT_EQ(only(text, {.size = 8192}).metrics.at("lost"), 1526);
  }
  for (const char* file : {"iperf3_udp.txt", "iperf3_bidir.txt", "iperf3_parallel.txt"}) {
    const std::string part = replaced(from(sample(file), "- - -"), "iperf Done.", "");
    EXPECT_EQ(figures_of(part + part, {.size = 131072}), figures_of(sample(file), {.size = 131072})) << file;
  }
  const std::string stopped =
      replaced(sample("iperf3_udp.txt"), "iperf Done.", "iperf3: interrupt - the client has terminated");
  EXPECT_THAT(refusal_of(stopped), HasSubstr("iperf3 says: interrupt"));
}

TEST(Sessions, ASockperfFullLogIsARun) {
  const std::string log = made_up("sockperf-full-log.csv");
  EXPECT_THAT(figures_of(log), ElementsAre("latency sockperf/sockets host 512: 20000"));
  EXPECT_EQ(only(log).metrics.at("mean_ns"), 21000);
  EXPECT_EQ(only(replaced(replaced(log, "avg-rtt=", "avg-lat= "), " --full-rtt", "")).estimate.value, 40000);
  EXPECT_EQ(cases_of(log + replaced(log, "--mps=2000", "--mps=9000")).size(), 2);
}

TEST(Sessions, ATableWithoutItsTitleIsNamedAndNotGivenToTheTestAbove) {
  const std::string log = made_up("untitled-table.log");
  EXPECT_THAT(figures_of(log, {.size = 64}), ElementsAre("latency sockperf/tcp host 64: 10000"));
  EXPECT_THAT(notes_of(log, {.size = 64}), ElementsAre(HasSubstr("log: line 3: left out")));
  const std::string table = log.substr(0, log.find("== sockperf"));
  EXPECT_THAT(refusal_of(table), HasSubstr("no title"));
  for (const std::string& text :
       {sample("perftest_bw.txt") + table, sample("perftest_bw.txt") + "Send Latency Test\n" + table,
        osu_latency + table, osu_latency + "# Size Bandwidth (MB/s)\n16 900.00\n"}) {
    EXPECT_EQ(cases_of(text).back().size, text.starts_with('#') ? 8 : 4096);
    EXPECT_THAT(notes_of(text), Contains(HasSubstr("no title")));
  }
}

TEST(Sessions, NoBreakSpacesAreSpaces) {
  EXPECT_EQ(figures_of(made_up("nbsp.txt")).at(0), "latency osu/mpi host 8: 1750");
  for (const char* file : {"perftest_lat.txt", "ucx_bw.txt", "sockperf_tp.txt", "iperf3_parallel.txt", "imb.txt"}) {
    EXPECT_EQ(figures_of(replaced(sample(file), " ", "\u00A0")), figures_of(sample(file))) << file;
  }
}

}  // namespace
}  // namespace hetbench
