#include "import/support.hpp"

namespace hetbench {
namespace {

using testing::Contains;
using testing::HasSubstr;

std::string with_prefix(const std::string& text, const std::string& prefix) {
  std::string labelled = prefix;
  for (const char letter : text) labelled += letter == '\n' ? '\n' + prefix : std::string(1, letter);
  return labelled;
}

struct Known {
  const char *file, *suite, *via;
  std::size_t size;
  const char* metric;
  double value;
};

TEST(Import, EachToolsUnitIsConvertedAndItsStatisticKept) {
  for (const Known& known : std::initializer_list<Known>{
           {"perftest_lat.txt", "latency", "perftest/rc", 8, "p50_ns", 3925480},
           {"perftest_lat.json", "latency", "perftest/rc", 8, "p50_ns", 3925480},
           {"perftest_bw.txt", "write", "perftest/rc", 4096, "bytes_per_second", 0.058360e9 / 8},
           {"perftest_bw.json", "write", "perftest/rc", 4096, "bytes_per_second", 0.058360e9 / 8},
           {"ucx_lat.txt", "latency", "ucx_perftest/ucx", 8, "mean_ns", 143},
           {"ucx_csv.txt", "latency", "ucx_perftest/ucx", 64, "mean_ns", 101},
           {"ucx_get.txt", "read", "ucx_perftest/ucx", 4096, "mean_ns", 267},
           {"ucx_bw.txt", "throughput", "ucx_perftest/ucx", 65536, "bytes_per_second", 6087.17 * 0x1p20},
           {"ucx_final.txt", "write", "ucx_perftest/ucx", 4096, "bytes_per_second", 29293.76 * 0x1p20},
           {"sockperf_rtt.txt", "latency", "sockperf/udp", 14, "p50_ns", 40816 / 2.0},
           {"sockperf_tp.txt", "throughput", "sockperf/udp", 1024, "bytes_per_second", 117139 * 1024},
           {"iperf3_tcp.json", "throughput", "iperf3/tcp", 131072, "bytes_per_second", 1996527436.2132642 / 8},
           {"iperf3_udp.json", "throughput", "iperf3/udp", 1024, "bytes_per_second", 99893749.6063449 / 8},
           {"iperf3_udp.txt", "throughput", "iperf3/udp", 14, "bytes_per_second", 99.9e6 / 8},
           {"iperf3_bidir.txt", "bidirectional", "iperf3/tcp", 14, "bytes_per_second", (990e6 + 992e6) / 8},
           {"iperf3_parallel.txt", "throughput", "iperf3/tcp", 131072, "bytes_per_second", 238 * 0x1p20}}) {
    SCOPED_TRACE(known.file);
    const Case one = only(sample(known.file), {.size = 14});
    EXPECT_EQ(std::tie(one.suite, one.via, one.size, one.metric),
              std::tie(known.suite, known.via, known.size, known.metric));
    EXPECT_NEAR(one.estimate.value, known.value, known.value * 1e-9);
  }
}

TEST(Import, ImbKeepsPairwiseTestsAndSaysWhatItLeftOut) {
  const Imported imported = import_files({{"log", sample("imb.txt")}}, {.via = "mpi/shm"});
  const std::vector<Case>& cases = imported.results.cases;
  ASSERT_EQ(cases.size(), 6);
  EXPECT_EQ(cases[1].metrics, (std::map<std::string, double>{{"mean_ns", 3100}}));
  EXPECT_DOUBLE_EQ(cases[5].metrics.at("bytes_per_second"), 69.98e6);
  EXPECT_EQ(cases[5].via, "mpi/shm");
  EXPECT_THAT(imported.notes, Contains(HasSubstr("left out")));
}

TEST(Import, OsuTailsDevicesPairsAndValidation) {
  const Case tails = only(
      "# OSU MPI-CUDA Latency Test v7.4\n# Send Buffer on HOST (H) and Receive Buffer on DEVICE (D)\n"
      "# Size  Avg Latency(us)  Validation  P50 Tail Lat(us)  P99 Tail Lat(us)  Something New\n8  3.00 Pass 2.00 9.00 "
      "1\n");
  EXPECT_EQ(tails.metrics, (std::map<std::string, double>{{"mean_ns", 3000}, {"p50_ns", 2000}, {"p99_ns", 9000}}));
  EXPECT_EQ(tails.memory, "host:cuda");
  const Case rate = only(
      "# OSU MPI Multiple Bandwidth / Message Rate Test v6.1\n# [ pairs: 4 ] [ window size: 64 ]\n"
      "# Size MB/s Messages/s\n8 16.00 2000000.25\n");
  EXPECT_EQ(rate.variant, 4);
  EXPECT_EQ(rate.metrics,
            (std::map<std::string, double>{{"bytes_per_second", 16e6}, {"messages_per_second", 2000000.25}}));
  EXPECT_EQ(only("# OSU MPI Latency Test v7.0\n# Size Latency (us) Validation\n8 1.00 Fail\n").status,
            CaseStatus::failed);
  EXPECT_THAT(refusal_of("# OSU MPI Allreduce Latency Test v7.0\n# Size Avg Latency(us)\n8 1.00\n"),
              HasSubstr("not a test between two ranks"));
}

TEST(Import, LaunchersLabelsNoiseAndColoursChangeNothing) {
  for (const std::string& text :
       {osu_latency, sample("perftest_lat.txt"), sample("perftest_bw.json"), sample("ucx_bw.txt"),
        sample("sockperf_tp.txt"), sample("iperf3_tcp.json"), sample("iperf3_parallel.txt")}) {
    const std::string clean = to_json({.cases = cases_of(text)});
    for (const char* prefix : {"[1,0]<stdout>:", " 0: ", "[0] ", "2026-01-02T03:04:05.678Z ", "\033[1;32m"}) {
      const std::string noisy =
          "srun: job 12 queued\n" + with_prefix(text, prefix) + "\n3 more processes have sent help\n";
      EXPECT_EQ(to_json({.cases = cases_of(noisy)}), clean) << noisy;
    }
  }
}

TEST(Import, RepeatedRunsAreRoundsButOneRunPrintedTwiceIsNot) {
  const Case thrice =
      cases_of(osu_latency + osu_latency + "# OSU MPI Latency Test v5.8\n# Size Latency (us)\n8 9.00\n")[1];
  EXPECT_THAT(thrice.rounds, testing::ElementsAre(2250, 2250, 9000));
  EXPECT_EQ(thrice.estimate.value, 2250);
  EXPECT_EQ(only(sample("perftest_bw.txt") + sample("perftest_bw.txt")).rounds.size(), 1);
  EXPECT_EQ(only(sample("iperf3_tcp.json") + sample("iperf3_tcp.json")).rounds.size(), 2);
  EXPECT_EQ(cases_of(sample("ucx_lat.txt") + sample("ucx_get.txt") + sample("perftest_bw.json") + osu_latency).size(),
            5);
}

TEST(Import, AMeanAndAMedianUnderOneNameStayApart) {
  const std::vector<Case> cases = cases_of(osu_latency + sample("perftest_lat.txt"), {.via = "lab/ib"});
  ASSERT_EQ(cases.size(), 3);
  EXPECT_EQ(std::tie(cases[1].via, cases[1].metric), std::tuple("lab/ib", "mean_ns"));
  EXPECT_EQ(std::tie(cases[2].via, cases[2].metric), std::tuple("lab/ib#2", "p50_ns"));
}

TEST(Import, ASizeIsDerivedOnlyWhereTheFiguresFixIt) {
  EXPECT_EQ(only(from(sample("ucx_lat.txt"), "+--------------+")).size, 8);
  EXPECT_EQ(only(from(sample("ucx_bw.txt"), "+--------------+")).size, 65536);
  EXPECT_THAT(refusal_of("| | | overhead (usec) | bandwidth (MB/s) |\nFinal: 9 9.0 9.0 9.0 950.00 950.00 0 0\n"),
              HasSubstr("--size"));
  EXPECT_THAT(refusal_of(sample("sockperf_rtt.txt")), HasSubstr("--size"));
}

TEST(Import, ACutFileNeverGivesAWrongFigure) {
  for (const std::string& text :
       {osu_latency, sample("perftest_lat.txt"), sample("perftest_bw.json"), sample("ucx_bw.txt"), sample("imb.txt"),
        sample("sockperf_rtt.txt"), sample("sockperf_tp.txt"), sample("iperf3_parallel.txt"), sample("iperf3_udp.json"),
        sample("iperf3_bidir.txt"), sample("made_up/iperf3-complete-refused.txt")}) {
    std::map<CaseKey, std::map<std::string, double>> whole;
    for (const Case& one : cases_of(text, {.size = 14})) whole[one.key()] = one.metrics;
    for (std::size_t length = 1; length < text.size(); ++length) {
      try {
        for (const Case& one : cases_of(text.substr(0, length), {.size = 14})) {
          ASSERT_THAT(one.metrics, testing::IsSubsetOf(whole[one.key()])) << text.substr(0, length);
        }
      } catch (const UsageError& error) {
        ASSERT_THAT(error.what(), testing::StartsWith("log: "));
      }
    }
  }
}

TEST(Import, WhatFollowsATableOrASummaryIsNotPartOfIt) {
  for (const char* foreign : {"# size count\n8 2.0\n", "8 2 float sum -1 31.52\n"}) {
    EXPECT_THAT(cases_of(osu_latency + foreign)[1].rounds, testing::ElementsAre(2250));
  }
  std::string both_sides = sample("iperf3_udp.txt");
  both_sides.insert(both_sides.find("iperf Done"), "Server output:\n[ 5] 0.0-1.0 sec 1 MBytes 9 Mbits/sec receiver\n");
  EXPECT_EQ(only(both_sides, {.size = 8}).estimate.value, 99.9e6 / 8);
}

TEST(Import, RunsOfAnotherSetUpAreNotMerged) {
  const auto put = [](const std::string& how) {
    return "# OSU MPI_Put Latency Test v5.8\n# Synchronization: " + how + "\n# Size Latency (us)\n8 1.00\n";
  };
  EXPECT_EQ(cases_of(put("MPI_Win_flush") + put("MPI_Win_fence")).size(), 2);
  std::string reversed = sample("iperf3_udp.txt");
  reversed.insert(reversed.find('['), "Reverse mode, remote host 127.0.0.1 is sending\n");
  EXPECT_EQ(cases_of(sample("iperf3_udp.txt") + reversed, {.size = 8}).size(), 2);
  EXPECT_EQ(only("allocated GPU buffer address at 7f00\n" + sample("perftest_bw.txt")).memory, "cuda");
  EXPECT_THAT(refusal_of(sample("ucx_lat.txt") + "Final: 9 1.0 1.0 1.0 2.00 2.00 9 9\n"), HasSubstr("a second test"));
}

TEST(Import, DamageIsNamedWithItsLine) {
  EXPECT_THAT(refusal_of(osu_latency + "16 2,25\n"), HasSubstr("log: line 5: '2,25' is not a figure"));
  EXPECT_THAT(refusal_of(osu_latency + "16 -nan\n"), HasSubstr("line 5: the row has no figure"));
  EXPECT_THAT(refusal_of(osu_latency + "16"), HasSubstr("line 5: the row has 1 of the 2 columns"));
  EXPECT_THAT(refusal_of("Send Latency Test\n#bytes #iterations t_min[cycles]\n2 9 100\n"), HasSubstr("cycles"));
  EXPECT_THAT(refusal_of("{\n\"start\": {\"connected\": []},\n\"error\": \"refused\"\n}\n"),
              HasSubstr("iperf3 says: refused"));
  EXPECT_THAT(refusal_of("Dear reader,\n8 1.0\n"), HasSubstr("no line is the heading of a known tool"));
}

}  // namespace
}  // namespace hetbench
