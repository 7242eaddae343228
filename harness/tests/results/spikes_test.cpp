#include "results/spikes.hpp"

#include <gtest/gtest.h>

#include "results/format.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;
using Counts = std::map<std::string, double>;

/// Of a spike of 20 ms in a window of 21, in which the sender was undisturbed.
std::string cause_of(const char* wait, Counts responder, Counts sender = {}) {
  const bool spins = std::string_view(wait) == "spin";
  for (Counts* side : {&sender, &responder}) {
    side->insert({{"window_ns", 21e6}, {"running_ns", spins ? 21e6 : 1e5}, {"sleeps", spins ? 0 : 3}});
    side->insert({{"interrupts", 25}, {"usual_interrupts", 20}});
  }
  const auto [cause, side] = diagnose({.length_ns = 20e6, .sides = {sender, responder}}, {.wait = wait});
  return std::string(cause->name) + (side ? " " + std::to_string(*side) : "");
}

TEST(Spikes, TheCauseIsWhatAccountsForTheTime) {
  EXPECT_EQ(cause_of("spin", {}), "unknown");
  EXPECT_EQ(cause_of("sleep", {}), "unknown");
  EXPECT_EQ(cause_of("spin", {{"stops", 1}, {"sleeps", 1}, {"running_ns", 1e6}}), "stopped 1");
  const Counts preempted{{"preemptions", 1}, {"queued_ns", 19e6}, {"running_ns", 2e6}};
  EXPECT_EQ(cause_of("spin", preempted), "preempted 1");
  EXPECT_EQ(cause_of("spin", {}, preempted), "preempted 0");
  EXPECT_EQ(cause_of("spin", {{"preemptions", 1}, {"queued_ns", 19e6}, {"throttled_ns", 19e6}}), "throttled 1");
  EXPECT_EQ(cause_of("sleep", {{"queued_ns", 19e6}}), "woke_late 1");
  EXPECT_EQ(cause_of("spin", {{"faults", 1}, {"major_faults", 1}, {"sleeps", 1}, {"running_ns", 1e6}}), "page_fault 1");
  EXPECT_EQ(cause_of("sleep", {{"faults", 5000}, {"running_ns", 20e6}}), "page_fault 1");
  EXPECT_EQ(cause_of("spin", {{"sleeps", 1}, {"running_ns", 1e6}}), "blocked 1");
  EXPECT_EQ(cause_of("spin", {{"running_ns", 1e6}}), "stolen 1");
  EXPECT_EQ(cause_of("sleep", {{"stolen_ns", 20e6}}), "stolen 1");
  EXPECT_EQ(cause_of("sleep", {{"running_ns", 20e6}}), "running 1");
  EXPECT_EQ(cause_of("spin", {{"interrupts", 900}}), "interrupts 1");
}

TEST(Spikes, WhatIsTooSmallToExplainOneIsNotBlamed) {
  EXPECT_EQ(cause_of("sleep", {{"stolen_ns", 10e6}, {"cpu_window_ns", 1e9}}), "unknown");
  EXPECT_EQ(cause_of("spin", {{"preemptions", 3}, {"queued_ns", 1e6}, {"running_ns", 20e6}, {"faults", 2}}), "unknown");
  EXPECT_EQ(cause_of("spin", {{"sleeps", 1}, {"running_ns", 1e6}},
                     {{"preemptions", 1}, {"queued_ns", 7e6}, {"running_ns", 14e6}}),
            "blocked 1");
}

TEST(Spikes, WorkersThatShareACpuAreNotBlamedForTakingTurns) {
  const Counts turns{{"window_ns", 1e6}, {"running_ns", 5e5}, {"queued_ns", 5e5}, {"preemptions", 25}};
  const CpuTime half{.wall_seconds = 10, .queued_seconds = 5};
  const Case shared{.wait = "adaptive", .cpu = {half, half}};
  EXPECT_EQ(std::string(diagnose({.length_ns = 1e5, .sides = {turns, turns}}, shared).cause->name), "unknown");
  Counts held_up = turns;
  held_up["window_ns"] += 5e6;
  held_up["queued_ns"] += 5e6;
  EXPECT_EQ(std::string(diagnose({.length_ns = 5e6, .sides = {held_up, held_up}}, shared).cause->name), "preempted");
}

TEST(Spikes, ItsTimeHasMicroseconds) {
  EXPECT_EQ(time_of({.unix_ns = 1'738'315'800'000'456'000.0}), "2025-01-31T09:30:00.000456Z");
}

TEST(Flows, OneIsNamedAsItIsTyped) {
  EXPECT_EQ(format_flow({64, 5000, 500us}), "64B@5kHz,deadline=500us");
  EXPECT_EQ(format_flow({2 << 20, 200, 5ms}), "2MiB@200Hz");
  EXPECT_EQ(format_flow({2'000'000, 29.97, 1500us}), "2MB@29.97Hz,deadline=1.5ms");
}

}  // namespace
}  // namespace hetbench
