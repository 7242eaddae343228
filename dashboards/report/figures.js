// Each suite's figure against size, and hetcomm's overhead over its baselines.

/** Of the messages that were due, those that missed their deadline. */
const lateShare = (/** @type {Case} */ one) => (one.metrics.offered ? one.metrics.late / one.metrics.offered : 0);

/** @param {Case} one */
function caseTip(one) {
  const { offered, deadline_ns: deadline } = one.metrics;
  return [
    `${one.name ?? formatSize(one.size)}: ${formatFigure(one.metric, one.value)}, ${statisticName(one.metric)}`,
    ...(offered ? [`${lateText(one.metrics)}, with a deadline of ${formatTick("_ns", deadline)}`] : []),
    one.interval
      ? `95% interval ${formatInterval(one.metric, one.interval)}, ${counted(one.rounds.length, one.imported ? "run" : "round")}`
      : "No interval",
    ...(report.runs.length > 1 ? [`From ${runName(report.runs[one.run])}`] : []),
    ...warningLines(one),
  ];
}

/** @type {Column<Case>[]} */
const subjectColumns = [
  { title: "Contender", cell: entrantTag },
  { title: "Size", kind: "number", cell: (one) => dataTag(formatSize(one.size), one.size, "B") },
  { title: "Variant", cell: (one) => one.variant },
];

/** @param {string} title @param {string} metric @returns {Column<Case>} */
const metricColumn = (title, metric) => ({
  title,
  kind: "number",
  cell: (one) => metric in one.metrics && figureTag(metric, one.metrics[metric]),
});

/** @type {Column<Case>} */
const warningsColumn = { title: "Warnings", cell: (one) => one.warnings.join("; ") };

/** @type {Column<Case>[]} */
const caseColumns = [
  ...subjectColumns,
  { title: "Figure", kind: "number", cell: (one) => figureTag(one.metric, one.value) },
  { title: "Statistic", cell: (one) => statisticName(one.metric) },
  { title: "95% interval", kind: "number", cell: (one) => figureIntervalTag(one.metric, one.interval) },
  metricColumn("Messages", "messages_per_second"),
  metricColumn("Offered", "offered_per_second"),
  metricColumn("Achieved", "achieved_per_second"),
  metricColumn("Deadline", "deadline_ns"),
  metricColumn("Late", "late"),
  metricColumn("Messages due", "offered"),
  metricColumn("Lost", "lost"),
  metricColumn("Fairness", "fairness_share"),
  metricColumn("To publish", "publish_ns"),
  metricColumn("Load", "bulk_bytes_per_second"),
  { title: "Transport", cell: (one) => one.transport },
  { title: "Adapter", cell: (one) => one.adapter },
  { title: "Route", cell: (one) => one.route },
  { title: "Run", cell: (one) => report.runs.length > 1 && runName(report.runs[one.run]) },
  warningsColumn,
];

/** @typedef {{one: Case, figure: Estimate, tip: string[], hollow?: boolean}} Mark */

/** @param {Case} one */
const seriesName = (one) => [entrantName(one), one.variant].filter(Boolean).join(", ");

/**
 * A line for each contender.
 * @param {Mark[]} marks @param {Axis} axis @returns {Plot}
 */
function linePlot(marks, axis) {
  const series = groupsOf(marks, ({ one }) => [seriesName(one), one.metric]).map((line) => {
    const { one } = line[0];
    // With a short budget, jitter has a p99 at some sizes and only its longest trip at others. Those are two lines.
    const mixedStatistics =
      !one.imported && marks.some((other) => !other.one.imported && other.one.metric !== one.metric);
    return {
      label: seriesName(one) + (mixedStatistics ? ` (${statisticName(one.metric)})` : ""),
      look: lookOf(one),
      entrant: one,
      points: line
        .map(({ one: { size }, figure, tip, hollow }) => ({
          x: sizePlace(size),
          y: figure.value,
          interval: figure.interval,
          tip,
          hollow,
        }))
        .sort((a, b) => a.x - b.x),
    };
  });
  return { x: sizeAxis(marks.map(({ one }) => one.size)), y: axis, series };
}

/**
 * A row for each mark.
 * @param {Mark[]} marks @param {Axis} axis @param {(one: Case) => string} nameOf @returns {Plot}
 */
function rowPlot(marks, axis, nameOf) {
  const series = marks.map(({ one, figure, tip, hollow }, y) => ({
    label: seriesName(one),
    look: lookOf(one),
    entrant: one,
    points: [{ x: figure.value, y, interval: figure.interval, tip, hollow }],
  }));
  return { rows: true, x: axis, y: placesAxis(marks.map(({ one }) => shortened(nameOf(one), 34))), series };
}

/** @param {string} part @param {Case[]} cases Of one suite and unit. @param {Case[]} all */
function suiteCard(part, cases, all) {
  const { metric, suite, size } = cases[0];
  const marks = cases.map((one) => ({ one, figure: one, tip: caseTip(one) }));
  const axis = figureAxis(metric, cases);
  const oneSize = cases.every((one) => one.size === size);
  if (oneSize)
    marks.sort(
      ({ one: a }, { one: b }) =>
        +isFloor(b) - +isFloor(a) ||
        lateShare(a) - lateShare(b) ||
        (a.value - b.value) * (lowerIsBetter(metric) ? 1 : -1),
    );
  const rowName = (/** @type {Case} */ one) =>
    seriesName(one) + (lateShare(one) > 0 ? `, ${formatFigure("_share", lateShare(one))} late` : "");
  const plot = oneSize ? rowPlot(marks, axis, rowName) : linePlot(marks, axis);
  const statistics = distinct(cases.map((one) => statisticName(one.metric))).join(" or ");
  const remark = `${capitalised(statistics)}${oneSize ? ` at ${formatSize(size)}` : ""} · ${direction(metric)}`;
  const subject = capitalised(suite);
  const picture = chartPicture(`${subject}: ${part}`, plot, all);
  return figureCard({ subject, part, remark, picture, sheet: { rows: cases, columns: caseColumns }, cases });
}

/** @param {string} title @param {Case[]} cases @param {Child} control */
function suiteSection(title, cases, control = undefined) {
  if (cases.length === 0) return [];
  const spans = cases.find((one) => !one.imported)?.spans;
  const explanation = [
    spans && `${capitalised(spans)}.`,
    cases.some((one) => one.interval) && "Shading is the 95% interval.",
    cases.some(isFloor) && "The floor, a bare ring or copy with no library, is there for scale.",
    cases.some((one) => one.imported) &&
      "Imported figures, drawn hollow, were measured at another time and in another way.",
  ];
  return [lead(title, explanation.filter(Boolean).join(" "), control), cardsByReach(cases, suiteCard)];
}

/** @param {Setup} setup */
function otherSuitesSection(setup) {
  const others = setup.cases.filter((one) => !["latency", "throughput", "flows", "cores"].includes(one.suite));
  if (others.length === 0 || setup.programs) return [];
  const [cases, control] = picked("suites", "Suite", others, (one) => one.suite);
  return suiteSection(capitalised(cases[0].suite), cases, cases.length < others.length && control);
}

const slowdownOf = (/** @type {Case} */ one) => /** @type {Estimate} */ (one.slowdown);

/** @param {Estimate} slowdown */
function slowdownVerdict({ interval }) {
  if (!interval) return "too few rounds to tell";
  return interval[0] > 1 ? "slower" : interval[1] < 1 ? "faster" : "a tie";
}

/** @param {string} part @param {Case[]} cases Of one suite, each with a baseline. @param {Case[]} all */
function overheadCard(part, cases, all) {
  const marks = groupsOf(cases, (one) => one.via)
    .flat()
    .map((one) => {
      const figure = slowdownOf(one);
      const verdict = slowdownVerdict(figure);
      const tip = [
        `${formatSize(one.size)}: ${formatFigure("ratio", figure.value)} the time of ${one.baseline}: ${verdict}`,
      ];
      if (figure.interval) tip.push(`95% interval ${formatInterval("ratio", figure.interval)}`);
      tip.push(...warningLines(one));
      return { one, figure, tip, hollow: verdict !== "slower" && verdict !== "faster" };
    });
  const axis = figureAxis("ratio", [{ value: 1, interval: [0.9, 1.1] }, ...marks.map((mark) => mark.figure)]);
  const rowName = (/** @type {Case} */ one) => `${seriesName(one)}, ${formatSize(one.size)}`;
  const plot =
    distinct(cases.map((one) => one.size)).length > 4 ? linePlot(marks, axis) : rowPlot(marks, axis, rowName);
  const baselines = groupsOf(cases, (one) => one.via).map(
    (own) => `${own[0].via} against ${distinct(own.map((one) => one.baseline)).join(" or ")}`,
  );
  const subject = `Overhead in ${cases[0].suite}`;
  const note = `${baselines.join(" · ")}. A hollow marker is a tie.`;
  const picture = chartPicture(`${subject}: ${part}`, { ...plot, reference: 1 }, all, note);
  /** @type {Column<Case>[]} */
  const columns = [
    ...subjectColumns,
    { title: "Baseline", cell: (one) => one.baseline },
    { title: "Time ÷ baseline's", kind: "number", cell: (one) => figureTag("ratio", slowdownOf(one).value) },
    { title: "95% interval", kind: "number", cell: (one) => figureIntervalTag("ratio", slowdownOf(one).interval) },
    { title: "Verdict", cell: (one) => slowdownVerdict(slowdownOf(one)) },
    warningsColumn,
  ];
  const remark = "Time ÷ the baseline's · lower is better";
  return figureCard({ subject, part, remark, picture, sheet: { rows: cases, columns }, cases });
}

/** @param {Setup} setup */
function overheadSection(setup) {
  const ours = setup.cases.filter(
    (one) => one.via.startsWith("hetcomm/") && one.slowdown && !one.metric.endsWith("_share"),
  );
  if (ours.length === 0) return [];
  const [cases, control] = picked("overhead", "Suite", ours, (one) => one.suite);
  const explanation =
    "The time that hetcomm takes, divided by that of the raw interface under it or, where there is none, of its best rival.";
  return [lead("Overhead", explanation, control), cardsByReach(cases, overheadCard)];
}
