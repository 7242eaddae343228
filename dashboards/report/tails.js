// How one case's samples are spread, and how its figure moved during the run.

/**
 * Each further nine is one step along the axis.
 * @param {number} share
 */
const nines = (share) => -Math.log10(1 - share);

const percentileName = (/** @type {number} */ share) => `p${Number((share * 100).toFixed(8))}`;

/** @param {string} part @param {Case[]} cases @param {Case[]} all */
function tailCard(part, cases, all) {
  const shares = distinct(cases.flatMap((one) => one.tail.map(([share]) => share))).sort((a, b) => a - b);
  const round = shares.filter((share) => share === 0.5 || Math.abs(nines(share) - Math.round(nines(share))) < 1e-3);
  const series = cases.map((one) => ({
    label: entrantName(one),
    look: lookOf(one),
    entrant: one,
    points: one.tail.map(([share, ns]) => ({
      x: nines(share),
      y: ns,
      tip: [
        `${percentileName(share)}: ${formatFigure("_ns", ns)}`,
        `Of ${counted(one.samples, "sample")}`,
        ...warningLines(one),
      ],
    })),
  }));
  const x = {
    min: nines(0.5) - 0.1,
    max: nines(shares[shares.length - 1]) + 0.1,
    ticks: round.map(nines),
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
    cell: (one) => one.tail.filter((point) => point[0] === share).map((point) => figureTag("_ns", point[1])),
  });
  /** @type {Column<Case>[]} */
  const columns = [
    subjectColumns[0],
    // With the steps between the nines, the far tail would be out of sight.
    ...distinct([...round, ...shares.slice(-1)]).map(column),
    metricColumn("Longest", "max_ns"),
    { title: "Samples", kind: "number", cell: (one) => figureTag("samples", one.samples) },
    warningsColumn,
  ];
  const subject = `Tails of ${subjectName(cases[0])}`;
  const picture = chartPicture(`${subject}: ${part}`, { x, y, series }, all);
  const remark = "Lower and flatter is better";
  return figureCard({ subject, part, remark, picture, sheet: { rows: cases, columns }, cases });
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

/** @param {string} part @param {Case[]} cases @param {Case[]} all */
function roundsCard(part, cases, all) {
  const metric = cases[0].roundMetric;
  const series = cases.map((one) => ({
    label: entrantName(one),
    look: lookOf(one),
    entrant: one,
    points: one.rounds.map((y, x) => ({
      x,
      y,
      tip: [`Round ${x + 1}: ${formatFigure(metric, y)}, ${statisticName(one.roundMetric)}`, ...warningLines(one)],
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
    title: entrantName(one),
    kind: "number",
    cell: (round) => round in one.rounds && figureTag(metric, one.rounds[round]),
  });
  /** @type {Column<number>[]} */
  const columns = [{ title: "Round", cell: (round) => figureTag("round", round + 1) }, ...cases.map(column)];
  const remark = `${capitalised(distinct(cases.map((one) => statisticName(one.roundMetric))).join(" or "))} · ${direction(metric)}`;
  const subject = `Rounds of ${subjectName(cases[0])}`;
  const picture = chartPicture(`${subject}: ${part}`, { x, y, series }, all);
  return figureCard({ subject, part, remark, picture, sheet: { rows: rounds, columns }, cases });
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
