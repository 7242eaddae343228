// Figures by commit. What counts as a regression is decided by the gate, in harness/report/findings.cpp.

/**
 * The newest first.
 * @param {Setup} setup
 */
const regressionsOf = (setup) =>
  setup.trends
    .flatMap((trend) => trend.regressions.map((regression) => ({ trend, ...regression })))
    .sort((a, b) => b.run - a.run || b.slowdown.value - a.slowdown.value);

/** @param {string} part @param {Trend[]} trends @param {Trend[]} all */
function trendCard(part, trends, all) {
  const { metric } = trends[0];
  const readings = trends.flatMap((trend) =>
    trend.points.map(([run, value, low, high]) => ({
      trend,
      run,
      value,
      interval: low === undefined || high === undefined ? undefined : /** @type {Interval} */ ([low, high]),
      regression: trend.regressions.find((one) => one.run === run),
    })),
  );
  const runs = distinct(readings.map(({ run }) => run)).sort((a, b) => a - b);
  const finding = (/** @type {Regression | undefined} */ one) =>
    one
      ? `Regression of the ${statisticName(one.metric)}: ${formatChange(one.slowdown.value)} in time since ${runName(report.runs[one.since])} ${one.link}`
      : "";
  const series = trends.map((trend) => ({
    label: entrantName(trend),
    look: lookOf(trend),
    entrant: trend,
    points: readings
      .filter((one) => one.trend === trend)
      .map(({ run, value, interval, regression }) => ({
        x: runs.indexOf(run),
        y: value,
        interval,
        ringed: Boolean(regression),
        tip: [
          `${formatFigure(metric, value)}, ${statisticName(trend.metric)}`,
          withTime(runName(report.runs[run]), report.runs[run]),
          labelsText(report.runs[run]),
          finding(regression),
        ],
      })),
  }));
  const x = placesAxis(
    runs.map((run) => [shortened(runName(report.runs[run]), 20), report.runs[run].time.slice(0, 10)]),
    5,
  );
  /** @type {Column<(typeof readings)[0]>[]} */
  const columns = [
    { title: "Contender", cell: ({ trend }) => entrantTag(trend) },
    { title: "Run", cell: ({ run }) => runName(report.runs[run]) },
    { title: "Figure", kind: "number", cell: ({ value }) => figureTag(metric, value) },
    { title: "95% interval", kind: "number", cell: ({ interval }) => figureIntervalTag(metric, interval) },
    { title: "Time", cell: ({ run }) => runTime(report.runs[run]) },
    { title: "Labels", kind: "prose", cell: ({ run }) => labelsText(report.runs[run]) },
    { title: "Finding", cell: ({ regression }) => finding(regression) },
  ];
  const remark = `${capitalised(distinct(trends.map((one) => statisticName(one.metric))).join(" or "))} · ${direction(metric)}`;
  const cases = (view.setup?.cases ?? []).filter((one) =>
    trends.some((trend) => filterName(trend) === filterName(one) && subjectName(trend) === subjectName(one)),
  );
  const subject = `Trend of ${subjectName(trends[0])}`;
  const note = readings.some((one) => one.regression) ? "A ring marks a regression since the run before." : "";
  const picture = chartPicture(`${subject}: ${part}`, { x, y: figureAxis(metric, readings), series }, all, note);
  const rows = [...readings].sort((a, b) => b.run - a.run);
  return figureCard({ subject, part, remark, picture, sheet: { rows, columns }, cases });
}

/** @param {Setup} setup */
function trendsSection(setup) {
  if (setup.trends.length === 0) return [];
  const regressions = regressionsOf(setup);
  const [trends, control] = picked("trends", "Case", setup.trends, subjectName, (one) => one === regressions[0]?.trend);
  const show = (/** @type {Trend} */ trend) => () => choose("trends", "Case", subjectName(trend));
  /** @type {Column<(typeof regressions)[0]>[]} */
  const columns = [
    { title: "Contender", cell: ({ trend }) => entrantTag(trend) },
    { title: "Slowdown", cell: ({ slowdown }) => make("span.pill.bad", changeTag(slowdown.value)) },
    { title: "Interval", cell: ({ slowdown }) => intervalTag(slowdown.interval, changeTag) },
    { title: "Case", cell: ({ trend }) => button("link", subjectName(trend), show(trend)) },
    { title: "Statistic", cell: ({ metric }) => statisticName(metric) },
    { title: "Link", cell: ({ link }) => link },
    { title: "At", cell: ({ run }) => withTime(runName(report.runs[run]), report.runs[run]) },
    { title: "Labels", kind: "prose", cell: ({ run }) => labelsText(report.runs[run]) },
    { title: "Since", cell: ({ since }) => runName(report.runs[since]) },
  ];
  const explanation =
    "By commit, in the order measured. A ring marks a regression: the verdict of hetbench gate on that run and " +
    (setup.programs ? "those before it, of which it takes five. " : "the one before. ") +
    (regressions.length > 0 ? "" : "It found none, which is not to say that every run passed.");
  return [
    lead("Trends", explanation, control),
    make(
      "div.stack",
      cardsByReach(trends, trendCard),
      regressions.length > 0 && tableCard("Regressions", { rows: regressions, columns }),
    ),
  ];
}
