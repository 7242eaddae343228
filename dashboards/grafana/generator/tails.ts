import { ScaleDistribution } from "@grafana/grafana-foundation-sdk/common";

import { bars, board, by, lines, menu, ofCases, overTime, row, rows, withHealth } from "./parts.js";

const size = 'size="$size"';
const percentile = (suite: string, statistic: string) =>
  ofCases("hetbench_latency_seconds", `suite="${suite}"`, size, `statistic="${statistic}"`);
const ofJitter = (gauge: string) => ofCases(gauge, 'suite="jitter"', size);
const lateShare = (sampled: (selector: string) => string) =>
  `sum by (via) (${sampled(ofJitter("hetbench_late_messages"))}) / sum by (via) (${sampled(ofJitter("hetbench_offered_messages"))})`;

const ofFlows = (gauge: string, ...more: string[]) => ofCases(gauge, 'suite="flows"', ...more);
const eachFlow = "via, size, variant";
const flowLegend = "{{via}}, {{size}} B, {{variant}}";

const pairs = ofCases("hetbench_cpu_pair_latency_seconds", size);

const percentileBars = (title: string, suite: string, statistic: string) =>
  bars({
    title,
    description: "Lower is better. A contender is left out unless ten of its samples lie beyond the percentile.",
    expr: `sort(${by("via", percentile(suite, statistic))})`,
    legend: "{{via}}",
    unit: "s",
    span: 8,
  });

export const tails = withHealth(board("tails", "tails and jitter", "now-30d"))
  .withVariable(menu("size", ofCases("hetbench_latency_seconds")))
  .withRow(row("Ping-pong, $size bytes"))
  .withPanel(percentileBars("Median", "latency", "p50"))
  .withPanel(percentileBars("p99", "latency", "p99"))
  .withPanel(percentileBars("p99.9", "latency", "p999"))
  .withRow(row("Round trips at a steady rate, $size bytes"))
  .withPanel(percentileBars("p99 from when each was due", "jitter", "p99"))
  .withPanel(
    bars({
      title: "Late",
      description: "The share of messages that missed the deadline, were lost, or were never sent.",
      expr: `sort(${lateShare((selector) => selector)})`,
      legend: "{{via}}",
      unit: "percentunit",
      span: 8,
    }),
  )
  .withPanel(
    bars({
      title: "Rate achieved",
      description: "As a share of the rate that was asked for.",
      expr: by(
        "via",
        `${ofJitter("hetbench_achieved_messages_per_second")} / ${ofJitter("hetbench_offered_messages_per_second")}`,
      ),
      legend: "{{via}}",
      unit: "percentunit",
      span: 8,
    }),
  )
  .withRow(row("Your flows"))
  .withPanel(
    bars({
      title: "Late in each flow",
      description: "From a run with --flow: the share of each flow's messages that missed its deadline.",
      expr: `sort(sum by (${eachFlow}) (${ofFlows("hetbench_late_messages")}) / sum by (${eachFlow}) (${ofFlows("hetbench_offered_messages")}))`,
      legend: flowLegend,
      unit: "percentunit",
    }),
  )
  .withPanel(
    bars({
      title: "Worst case over deadline",
      description: "The longest time of any message that arrived. Over 100% is a miss.",
      expr: `sort(max by (${eachFlow}) (${ofFlows("hetbench_latency_seconds", 'statistic="max"')}) / max by (${eachFlow}) (${ofFlows("hetbench_deadline_seconds")}))`,
      legend: flowLegend,
      unit: "percentunit",
    }),
  )
  .withRow(row("Spikes, $size bytes"))
  .withPanel(
    bars({
      title: "Worst spike, by cause",
      description: "From a run with --spikes. The results and the report have the time of each.",
      expr: `sort_desc(max by (via, cause) (${ofJitter("hetbench_worst_spike_seconds")}))`,
      legend: "{{via}}: {{cause}}",
      unit: "s",
    }),
  )
  .withPanel(
    lines(
      {
        title: "Spikes so far",
        description: "Of the newest run. It rises during a continuous run that pushes its metrics.",
        expr: `max by (via) (${overTime(ofJitter("hetbench_spikes"))})`,
        legend: "{{via}}",
        unit: "short",
      },
      ScaleDistribution.Linear,
    ),
  )
  .withRow(row("Pairs of CPUs, $size bytes"))
  .withPanel(
    rows(
      {
        title: "The best pairs",
        description: "From the cores suite: the twenty pairs of CPUs with the lowest median latency.",
        expr: `sort(bottomk(20, max by (via, first, second, distance) (${pairs})))`,
      },
      { name: "latency", unit: "s" },
    ),
  )
  .withPanel(
    bars({
      title: "Latency by distance",
      description: "The median pair at each distance. hetbench report draws the whole map.",
      expr: `sort(${by("via, distance", pairs)})`,
      legend: "{{via}}: {{distance}}",
      unit: "s",
    }),
  )
  .withRow(row("From run to run"))
  .withPanel(
    lines({
      title: "p99 at a steady rate",
      description: "Where floor/shm moves too, it was the machine that moved.",
      expr: by("via", overTime(percentile("jitter", "p99"))),
      legend: "{{via}}",
      unit: "s",
    }),
  )
  .withPanel(
    lines(
      {
        title: "Late, from run to run",
        description: "The share of messages that missed the deadline.",
        expr: lateShare(overTime),
        legend: "{{via}}",
        unit: "percentunit",
      },
      ScaleDistribution.Linear,
    ),
  );
