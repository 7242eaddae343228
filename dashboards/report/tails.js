// How one case's samples are spread, and how its figure moved during the run.

/**
 * Each further nine is one step along the axis.
 * @param {number} share
 */
const nines = (share) => -Math.log10(1 - share);

const percentileName = (/** @type {number} */ share) => `p${Number((share * 100).toFixed(8))}`;

/** @param {string} title @param {Case[]} cases */
function tailCard(title, cases) {
  const shares = distinct(cases.flatMap((one) => one.tail.map(([share]) => share))).sort((a, b) => a - b);
  const named = shares.filter((share) => share === 0.5 || Math.abs(nines(share) - Math.round(nines(share))) < 1e-3);
  const series = cases.map((one) => ({
    label: entrantName(one),
    look: lookOf(one),
    points: one.tail.map(([share, ns]) => ({
      x: nines(share),
      y: ns,
      tip: [`${percentileName(share)}: ${formatFigure("_ns", ns)}`, `Of ${counted(one.samples, "sample")}`],
    })),
  }));
  const x = {
    min: nines(0.5) - 0.1,
    max: nines(shares[shares.length - 1]) + 0.1,
    ticks: named.map(nines),
    format: (/** @type {number} */ place) => percentileName(1 - 10 ** -place),
    title: "Percentile",
  };
  const y = figureAxis(
    "_ns",
    series.flatMap(({ points }) => points.map((point) => ({ value: point.y }))),
  );
  /** @param {number} share @returns {Column<Case>} */
  const column = (share) => ({
    title: percentileName(share),
    kind: "number",
    cell: (one) => one.tail.filter((point) => point[0] === share).map((point) => formatFigure("_ns", point[1])),
  });
  const figures = () =>
    table(cases, [
      subjectColumns[0],
      { title: "Samples", kind: "number", cell: (one) => one.samples.toLocaleString("en") },
      ...shares.map(column),
      metricColumn("Longest", "max_ns"),
    ]);
  return figureCard(
    title,
    "Lower and flatter is better",
    chartPicture(`Tails: ${title}`, { x, y, series }),
    figures,
    cases,
  );
}

/** @param {Setup} setup */
function tailsSection(setup) {
  const sampled = setup.cases.filter((one) => one.tail.length > 1);
  if (sampled.length === 0) return [];
  const [cases, control] = picked("tails", "Case", sampled, subjectName);
  const explanation =
    "Every sample of every round, pooled. A curve ends at the last percentile that has ten samples beyond it.";
  return [lead("Tails", explanation, control), cardsByReach(cases, tailCard)];
}

/** @param {string} title @param {Case[]} cases */
function roundsCard(title, cases) {
  const metric = cases[0].roundMetric;
  const series = cases.map((one) => ({
    label: entrantName(one),
    look: lookOf(one),
    points: one.rounds.map((y, x) => ({
      x,
      y,
      tip: [`Round ${x + 1}: ${formatFigure(metric, y)}, ${statisticName(one.roundMetric)}`],
    })),
  }));
  const rounds = Array.from({ length: Math.max(...cases.map((one) => one.rounds.length)) }, (_, round) => round);
  const x = {
    ...placesAxis(
      rounds.map((round) => String(round + 1)),
      10,
    ),
    title: "Round, in the order measured",
  };
  const y = figureAxis(
    metric,
    cases.flatMap((one) => one.rounds.map((value) => ({ value }))),
  );
  /** @param {Case} one @returns {Column<number>} */
  const column = (one) => ({
    title: one.via,
    kind: "number",
    cell: (round) => round in one.rounds && formatFigure(metric, one.rounds[round]),
  });
  const figures = () => table(rounds, [{ title: "Round", cell: (round) => String(round + 1) }, ...cases.map(column)]);
  const remark = `${capitalised(distinct(cases.map((one) => statisticName(one.roundMetric))).join(" or "))} · ${direction(metric)}`;
  return figureCard(title, remark, chartPicture(`Over time: ${title}`, { x, y, series }), figures, cases);
}

/** @param {Setup} setup */
function jitterSection(setup) {
  const repeated = setup.cases.filter((one) => one.rounds.length > 1 && !one.imported);
  if (repeated.length === 0) return [];
  const [cases, control] = picked("jitter", "Case", repeated, subjectName, (one) => one.suite === "jitter");
  const explanation =
    "The figure of each round. Where the lines move together, or with the floor, it was the machine that moved.";
  return [lead("Jitter over time", explanation, control), cardsByReach(cases, roundsCard)];
}
