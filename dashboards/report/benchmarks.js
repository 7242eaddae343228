// The user's own benchmarks and commands. Each does other work, so they are listed and never ranked.

/** A chart with more rows would be taller than a screen. The table has them all. */
const mostChartedBenchmarks = 30;

/** @param {Case[]} cases @param {boolean} several Whether they are of more than one program. @returns {Sheet<Case>} */
const benchmarkSheet = (cases, several) => ({
  rows: cases,
  columns: [
    { title: "Benchmark", kind: "prose", cell: (one) => one.name },
    { title: "Program", cell: (one) => several && one.via },
    { title: "Time", kind: "number", cell: (one) => figureTag(one.metric, one.value) },
    { title: "95% interval", kind: "number", cell: (one) => figureIntervalTag(one.metric, one.interval) },
    metricColumn("CPU time", "cpu_ns"),
    { title: "Rounds", kind: "number", cell: (one) => dataTag(String(one.rounds.length), one.rounds.length, "") },
    { title: "Counters", kind: "prose", cell: countersText },
    { title: "Run", cell: (one) => report.runs.length > 1 && runName(report.runs[one.run]) },
    warningsColumn,
  ],
});

/** @param {Case} one */
const countersText = (one) =>
  Object.entries(one.counters ?? {})
    .map(([name, count]) => `${name}: ${count.toLocaleString("en", { maximumSignificantDigits: 4 })}`)
    .join("; ");

/** @param {Case[]} cases @param {boolean} several */
function benchmarksChart(cases, several) {
  const subject = "Time of each benchmark";
  const marks = cases.map((one) => ({ one, figure: one, tip: caseTip(one) }));
  const plot = rowPlot(marks, figureAxis(cases[0].metric, cases), (one) => (several ? `${one.via}: ` : "") + one.name);
  const picture = chartPicture(subject, plot, cases);
  const remark = "Median of the rounds · lower is better";
  const sheet = benchmarkSheet(cases, several);
  return figureCard({ subject, part: reachOf(cases[0]), remark, picture, sheet, cases });
}

/** @param {Setup} setup */
function benchmarksSection(setup) {
  if (!setup.programs || setup.cases.length === 0) return [];
  const shown = setup.cases.filter(isShown);
  const several = setup.cases.some((one) => one.via !== setup.cases[0].via);
  return [
    lead("Benchmarks", "The newest time of each: of one iteration, or of a whole command."),
    make(
      "div.stack",
      tableCard("Times", benchmarkSheet(shown, several), mostChartedBenchmarks),
      shown.length > 1 && shown.length <= mostChartedBenchmarks && benchmarksChart(shown, several),
    ),
  ];
}
