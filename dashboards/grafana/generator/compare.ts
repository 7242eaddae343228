import { bars, board, by, menu, ofCases, row, rows, withHealth } from "./parts.js";

const size = 'size="$size"';
const unranked =
  "The order is of the figures alone: a small difference may be noise. floor/shm is the bare hardware, and no contender.";

// Another tool's figure may be a mean, so every bar names its statistic.
const latency = ['suite="latency"', size];
const ownLatency = ofCases("hetbench_latency_seconds", ...latency, 'statistic="p50"');
const importedLatency = ofCases("hetbench_latency_seconds", ...latency, 'tool!=""', 'statistic="mean"');

const throughput = (gauge: string) => `sort_desc(${by("via, tool", ofCases(gauge, 'suite="throughput"', size))})`;
const slowdown = (against: string) =>
  `sort(${by("via, suite", ofCases("hetbench_slowdown_ratio", size, 'suite=~"latency|throughput"', 'via=~"hetcomm/.+"', `against="${against}"`))})`;
const bound = (which: string) =>
  by(
    "via, suite, variant",
    ofCases("hetbench_slowdown_interval_ratio", size, 'against="baseline"', `bound="${which}"`),
  );
const finding = (text: string, series: string) => `label_replace(${series}, "finding", "${text}", "", "")`;
const ratio = by("via, suite, variant", ofCases("hetbench_slowdown_ratio", size, 'against="baseline"'));

export const compare = withHealth(board("compare", "compare interconnects", "now-7d"))
  .withVariable(menu("size", ofCases("hetbench_case_failed")))
  .withRow(row("Messages of $size bytes"))
  .withPanel(
    rows({
      title: "What to use",
      description:
        "The advice of hetbench report. Several for one suite and locality are a tie. Nobody who missed a deadline is advised.",
      expr: `max by (suite, variant, between, contender) (${ofCases("hetbench_advice_info", size)})`,
      span: 24,
    }),
  )
  .withPanel(
    bars({
      title: "Latency",
      description: `Half a round trip. Lower is better. ${unranked}`,
      expr: `sort(${by("via, statistic, tool", `${ownLatency} or ${importedLatency}`)})`,
      legend: "{{via}} {{statistic}} {{tool}}",
      unit: "s",
      span: 8,
    }),
  )
  .withPanel(
    bars({
      title: "Data rate",
      description: `Higher is better. ${unranked}`,
      expr: throughput("hetbench_throughput_bytes_per_second"),
      legend: "{{via}} {{tool}}",
      unit: "Bps",
      span: 8,
    }),
  )
  .withPanel(
    bars({
      title: "Messages a second",
      description: `Higher is better. ${unranked}`,
      expr: throughput("hetbench_throughput_messages_per_second"),
      legend: "{{via}} {{tool}}",
      unit: "short",
      span: 8,
    }),
  )
  .withRow(row("Overhead"))
  .withPanel(
    bars({
      title: "hetcomm against its baselines",
      description: "Its time over that of the raw interface under it, or of its best rival. Under 1 it is faster.",
      expr: slowdown("baseline"),
      legend: "{{via}} {{suite}}",
      unit: "suffix:×",
    }),
  )
  .withPanel(
    bars({
      title: "hetcomm against the floor",
      description: "Its time over that of the bare hardware.",
      expr: slowdown("floor"),
      legend: "{{via}} {{suite}}",
      unit: "suffix:×",
    }),
  )
  .withPanel(
    rows(
      {
        title: "Which differences from the baseline are real",
        description: "Faster or slower only where the 95% interval of the ratio, taken round by round, excludes 1.",
        expr: [
          finding("faster", `${ratio} and ${bound("high")} < 1`),
          finding("slower", `${ratio} and ${bound("low")} > 1`),
          finding("tie", `${ratio} unless (${bound("high")} < 1 or ${bound("low")} > 1)`),
        ].join(" or "),
      },
      { name: "time over the baseline's", unit: "suffix:×" },
    ),
  )
  .withPanel(
    rows({
      title: "Baselines and routes",
      description: "What each case is compared with, and how its bytes travelled.",
      expr: `max by (via, suite, baseline, route) (${ofCases("hetbench_case_info", size)})`,
    }),
  );
