import { ScaleDistribution } from "@grafana/grafana-foundation-sdk/common";
import { AnnotationQueryBuilder } from "@grafana/grafana-foundation-sdk/dashboard";

import {
  board,
  by,
  datasource,
  lines,
  menu,
  ofCases,
  ofHost,
  overTime,
  row,
  rows,
  status,
  withHealth,
} from "./parts.js";

const size = 'size="$size"';
const judged = (title: string, description: string, verdicts: string, alarm: string) =>
  status(
    { title, description, expr: `sum(${ofHost("hetbench_gate_cases", `verdict=~"${verdicts}"`)})` },
    "none",
    alarm,
  );

// The value is the time of the mark, in milliseconds.
const commits = new AnnotationQueryBuilder()
  .name("Runs")
  .datasource(datasource)
  .enable(true)
  .iconColor("blue")
  .expr(
    `1000 * ${ofHost("hetbench_run_timestamp_seconds")} * on (host, job, instance) group_right ${ofHost("hetbench_run_info")}`,
  )
  .useValueForTime(true)
  .titleFormat("{{commit}}")
  .textFormat("{{labels}} {{kernel}}");

export const trends = withHealth(board("trends", "release trends", "now-90d"))
  .withVariable(menu("size", ofCases("hetbench_case_failed")))
  .annotation(commits)
  .withRow(row("The newest verdicts"))
  .withPanel(judged("Regressions", "Figures that hetbench gate found to be slower.", "regression", "red"))
  .withPanel(judged("Broken budgets", "Figures outside the profile's budgets.", "over_budget", "red"))
  .withPanel(
    judged("Undecided", "Figures that were inconclusive, or whose case failed.", "inconclusive|failed", "orange"),
  )
  .withPanel(
    status(
      {
        title: "Broken rules",
        description: "Checks of hetbench validate that failed.",
        expr: `sum(${ofHost("hetbench_validation_checks", 'verdict="fail"')})`,
      },
      "none",
      "red",
    ),
  )
  .withRow(row("Messages of $size bytes, by commit"))
  .withPanel(
    lines({
      title: "Median latency",
      description: "Lower is better. Where floor/shm moves too, it was the machine that moved.",
      expr: by("via", overTime(ofCases("hetbench_latency_seconds", 'suite="latency"', size, 'statistic="p50"'))),
      legend: "{{via}}",
      unit: "s",
    }),
  )
  .withPanel(
    lines({
      title: "Data rate",
      description: "Higher is better. Where floor/shm moves too, it was the machine that moved.",
      expr: by("via", overTime(ofCases("hetbench_throughput_bytes_per_second", 'suite="throughput"', size))),
      legend: "{{via}}",
      unit: "Bps",
    }),
  )
  .withPanel(
    lines(
      {
        title: "hetcomm against its baselines",
        description: "Its time over the baseline's in the same rounds, so most of what the machine did is taken out.",
        expr: by(
          "via, suite",
          overTime(
            ofCases(
              "hetbench_slowdown_ratio",
              size,
              'suite=~"latency|throughput"',
              'via=~"hetcomm/.+"',
              'against="baseline"',
            ),
          ),
        ),
        legend: "{{via}} {{suite}}",
        unit: "suffix:×",
        span: 24,
      },
      ScaleDistribution.Linear,
    ),
  )
  .withRow(row("Your own benchmarks"))
  .withPanel(
    lines({
      title: "Time of each benchmark",
      description: "Of one iteration, or of a whole command. Lower is better. Only the menu of hosts applies.",
      expr: by("name, via", overTime(ofHost("hetbench_benchmark_seconds", 'statistic="time"'))),
      legend: "{{name}}",
      unit: "s",
      span: 24,
    }),
  )
  .withRow(row("Details"))
  .withPanel(
    rows({
      title: "First bad runs",
      description: "Where each regression began, by the newest hetbench gate --history.",
      expr: `max by (via, suite, size, variant, name, figure, commit, labels, file) (${ofHost("hetbench_gate_first_bad_info")})`,
    }),
  )
  .withPanel(
    rows({
      title: "Labels",
      description: "What --label said of the newest run.",
      expr: `max by (key, value) (${ofHost("hetbench_label_info")})`,
    }),
  )
  .withPanel(
    rows(
      {
        title: "The gate's largest slowdowns",
        description: "Each figure over its baseline or budget. Not every one is significant: the verdicts are above.",
        expr: `sort_desc(topk(20, max by (form, via, suite, size, variant, name, memory, figure) (${ofHost("hetbench_gate_slowdown_ratio")})))`,
      },
      { name: "slowdown", unit: "suffix:×" },
    ),
  )
  .withPanel(
    rows({
      title: "Versions",
      description: "Of the newest run.",
      expr: `max by (stack, version, commit, kernel) (${ofHost("hetbench_library_info")} * on (host, job, instance) group_left (commit, kernel) ${ofHost("hetbench_run_info")})`,
    }),
  );
