// Figures by commit. What counts as a regression is decided by the gate, in harness/report/findings.cpp.

/**
 * The newest first.
 * @param {Setup} setup
 */
const regressionsOf = (setup) =>
  setup.trends
    .flatMap((trend) => trend.regressions.map((regression) => ({ trend, ...regression })))
    .sort((a, b) => b.run - a.run || b.slowdown.value - a.slowdown.value);

/** @param {string} title @param {Trend[]} trends */
function trendCard(title, trends) {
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
          finding(regression),
        ],
      })),
  }));
  const x = placesAxis(
    runs.map((run) => [shortened(runName(report.runs[run]), 20), report.runs[run].time.slice(0, 10)]),
    5,
  );
  const figures = () =>
    table(
      [...readings].sort((a, b) => b.run - a.run),
      [
        { title: "Run", cell: ({ run }) => runName(report.runs[run]) },
        { title: "Time", cell: ({ run }) => runTime(report.runs[run]) },
        { title: "Contender", cell: ({ trend }) => entrantTag(trend) },
        { title: "Figure", kind: "number", cell: ({ value }) => formatFigure(metric, value) },
        { title: "95% interval", kind: "number", cell: ({ interval }) => formatInterval(metric, interval) },
        { title: "Finding", cell: ({ regression }) => finding(regression) },
      ],
    );
  const remark = `${capitalised(distinct(trends.map((one) => statisticName(one.metric))).join(" or "))} · ${direction(metric)}`;
  const newest = view.setup?.cases.filter((one) =>
    trends.some((trend) => trend.via === one.via && subjectName(trend) === subjectName(one)),
  );
  return figureCard(
    title,
    remark,
    chartPicture(`Trends: ${title}`, { x, y: figureAxis(metric, readings), series }),
    figures,
    newest ?? [],
  );
}

/** @param {Setup} setup */
function trendsSection(setup) {
  if (setup.trends.length === 0) return [];
  const regressions = regressionsOf(setup);
  const [trends, control] = picked("trends", "Case", setup.trends, subjectName, (one) => one === regressions[0]?.trend);
  const show = (/** @type {Trend} */ trend) => () => {
    view.choices.set("trends Case", subjectName(trend));
    showSections(["trends"]);
  };
  const list = table(
    regressions,
    [
      { title: "Slowdown", cell: ({ slowdown }) => pill("bad", formatChange(slowdown.value)) },
      { title: "Interval", cell: ({ slowdown }) => slowdown.interval?.map(formatChange).join(" to ") },
      { title: "Contender", cell: ({ trend }) => entrantTag(trend) },
      { title: "Case", cell: ({ trend }) => button("link", subjectName(trend), show(trend)) },
      { title: "Statistic", cell: ({ metric }) => statisticName(metric) },
      { title: "Link", cell: ({ link }) => link },
      { title: "At", cell: ({ run }) => withTime(runName(report.runs[run]), report.runs[run]) },
      { title: "Since", cell: ({ since }) => runName(report.runs[since]) },
    ],
    8,
  );
  const explanation =
    "By commit, in the order measured. A ring marks a regression: the verdict of hetbench gate on that run and the one before. " +
    (regressions.length > 0 ? "" : "It found none, which is not to say that every run passed.");
  return [
    lead("Trends", explanation, control),
    make("div.stack", cardsByReach(trends, trendCard), regressions.length > 0 && make("div.card", list)),
  ];
}
