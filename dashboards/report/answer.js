// What to use. The ranking is made in harness/results/advice.cpp; this only words it.

const localityNames = new Map([
  ["thread", "Between threads"],
  ["process", "Between processes"],
  ["host", "Between hosts"],
  ["device", "With a device"],
]);

/** Past this many rows, each suite shows only its smallest, middle and largest size until all are asked for. */
const mostAnswerRows = 10;

/** @param {Setup} setup @param {Champions} champions */
function championCell(setup, { locality, vias, comparisons, leads, wins }) {
  const where = make(
    "div.where",
    localityNames.get(locality),
    locality === "host" && !setup.remote && " (on loopback)",
  );
  if (vias.length === 0) return make("th", where, make("div.champion.several", "Nobody met the deadline"));
  if (comparisons === 0) {
    return make("th", where, make("div.champion.several", vias.join(", ")), "No rival was measured");
  }
  const parts = [wins && `first in ${wins}`, leads > wins && `tied for first in ${leads - wins}`].filter(Boolean);
  const summary = vias.length > 1 ? `each first or tied in ${leads}` : parts.join(", ");
  const champion = make(vias.length > 1 ? "div.champion.several" : "div.champion", vias.join(" or "));
  return make("th", where, champion, `${capitalised(summary)} of ${counted(comparisons, "comparison")}`);
}

/**
 * Where a margin was taken, whenever dividing the two figures would not give it.
 * @param {Candidate} best @param {Candidate} next @param {Margin} margin
 */
function marginOrigin(best, next, { run, interval, ofFigures }) {
  if (run === undefined) return ", measured in another run";
  const bounds = ` (${formatInterval("ratio", interval)})`;
  if (run !== best.run || run !== next.run) return `, when both ran in ${runName(report.runs[run])}${bounds}`;
  if (ofFigures === undefined) return bounds;
  return `, round by round${bounds}. The medians give ${formatFigure("ratio", ofFigures)}, as the machine moved between rounds`;
}

/**
 * How the first leader stands to the closest that it beats.
 * @param {Advice} advice @returns {Child}
 */
function leadText({ leaders: [best], next, margin, demand }) {
  if (!next) return false;
  const figure = formatFigure(next.metric, next.value);
  if (demand) {
    const elsewhere = next.run === best.run ? "" : ", in another run";
    return `next is ${next.via}, with ${lateText(next)} and ${statisticName(next.metric)} ${figure}${elsewhere}`;
  }
  if (!margin) return `ahead of ${next.via} at ${figure}`;
  return [
    make("b", formatFigure("ratio", margin.value)),
    ` ${best.metric.endsWith("_share") ? "better" : "faster"} than ${next.via} at ${figure}`,
    marginOrigin(best, next, margin),
  ];
}

/** @param {Setup} setup @param {Advice} advice */
function adviceCell(setup, advice) {
  const { leaders, next, demand } = advice;
  const best = leaders[0];
  const tied = leaders.slice(1).map((one) => one.via);
  const warnings = distinct([...leaders, next].flatMap((one) => one?.warnings ?? [])).map(capitalised);
  const flag = warnings.length > 0 && hint("flag", "!", "Warnings", warnings);
  const others = `${tied.length - 1} more`;
  const ties = tied.length > 2 ? [tied[0], " and ", hint("ties", others, others, tied.slice(1))] : tied.join(", ");
  const tie = tied.length > 0 && ["ties ", ties];
  const older = report.runs[best.run].commit !== report.runs[setup.runs[setup.runs.length - 1]].commit;
  const remarks = [
    demand && make("b", best.late ? `nobody met the deadline: ${lateText(best)}` : lateText(best)),
    tie,
    leadText(advice),
    !tie && !next && "the only candidate",
    older && `as of ${runName(report.runs[best.run])}`,
  ].filter(Boolean);
  const name = make("span", entrantTag(best), best.late ? pill("bad", "late") : tie && pill("plain", "tie"));
  const margin = make(
    "div.margin",
    remarks.map((remark, at) => [at > 0 && "; ", remark]),
  );
  // Whichever remark comes first begins the sentence.
  const start = document.createTreeWalker(margin, NodeFilter.SHOW_TEXT).nextNode();
  if (start) start.textContent = capitalised(start.textContent ?? "");
  return make("td", make("div.pick", name, make("span", flag, formatFigure(best.metric, best.value))), margin);
}

/** @param {Setup} setup @param {Advice[]} row @param {string} locality */
function answerCell(setup, row, locality) {
  const advice = row.find((one) => one.locality === locality);
  const onlyNetworks = locality !== "host" && row.every((one) => one.locality === "host");
  const cell = advice
    ? adviceCell(setup, advice)
    : make("td", onlyNetworks && make("div.margin", "No advice: only network transports could be ranked"));
  return withAttributes(cell, { "data-where": localityNames.get(locality) ?? "" });
}

/** @param {Advice} advice */
function subjectCell({ suite, size, variant, leaders, demand }) {
  return make(
    "th",
    make("b", `${suite} `, make("span.whole", formatSize(size))),
    variant || statisticName(leaders[0].metric),
    demand && ` at ${formatTick("_per_second", demand.rate)}, late after ${formatTick("_ns", demand.deadline)}`,
  );
}

/**
 * The same advice as a plain table, for saving.
 * @param {Setup} setup @returns {Column<Advice>[]}
 */
const adviceColumns = (setup) => [
  { title: "Case", cell: subjectName },
  { title: "Where", cell: (one) => localityNames.get(one.locality) },
  { title: "First, or tied for first", cell: (one) => one.leaders.map(({ via }) => via).join(", ") },
  { title: "Figure", cell: ({ leaders: [best] }) => figureTag(best.metric, best.value) },
  { title: "Statistic", cell: (one) => statisticName(one.leaders[0].metric) },
  { title: "Remarks", cell: (one) => adviceCell(setup, one).querySelector(".margin") ?? "" },
  { title: "Warnings", cell: (one) => distinct(one.leaders.flatMap(({ warnings }) => warnings)).join("; ") },
];

/** @param {Setup} setup */
function withoutAnswer(setup) {
  const contenders = setup.cases.filter((one) => !isFloor(one));
  const best = setup.cases.find((one) => one.bestPair)?.bestPair;
  if (best && contenders.length === 0) return make("p.card", best);
  let why = "there are too few rounds for an interval";
  if (contenders.every((one) => one.imported)) why = "imported figures were not measured side by side";
  if (contenders.every((one) => one.emulated)) why = "figures from an emulated device are no guide to real hardware";
  if (contenders.length === 0) why = "no contender gave a figure";
  return make("p.card.muted", `No winner is called: ${why}.`);
}

/** @param {Setup} setup */
function answerSection(setup) {
  if (setup.programs) return [];
  if (setup.advice.length === 0) return withoutAnswer(setup);
  const columns = setup.champions.map((one) => one.locality);
  const rows = groupsOf(setup.advice, (one) => [subjectName(one), one.demand]);
  const brief = groupsOf(rows, (row) => row[0].suite).flatMap((suite) =>
    distinct([suite[0], suite[suite.length >> 1], suite[suite.length - 1]]),
  );
  const shown =
    rows.length <= mostAnswerRows || view.choices.has("answer Rows") ? rows : brief.slice(0, mostAnswerRows);
  const rowOf = (/** @type {Advice[]} */ row) => {
    const cells = columns.map((locality) => answerCell(setup, row, locality));
    return make("tr", subjectCell(row[0]), cells);
  };
  const corner = make("th", make("div.where", "What to use"), setupFacts(setup).slice(2).filter(Boolean).join(", "));
  const champions = setup.champions.map((one) => championCell(setup, one));
  const showAll = () => choose("answer", "Rows", "all");
  const saving = saveTableButton("What to use", { rows: setup.advice, columns: adviceColumns(setup) }, originOf([]));
  return [
    make(
      "div.card.answer",
      make("table", make("thead", make("tr", corner, champions)), make("tbody", shown.map(rowOf))),
      make(
        "div.behind",
        shown.length < rows.length && button("link", `Show all ${rows.length} cases`, showAll),
        make("div.saving", saving),
      ),
    ),
    make(
      "p.footnote",
      !setup.remote &&
        columns.every((locality) => locality === "host") &&
        "Only network transports could be ranked, so this is no advice for use within a host. ",
      !setup.touch &&
        "Payloads were untouched: nobody wrote or read them, which flatters shared memory at large sizes. ",
      "Contenders of one run are compared round by round. One is called faster only when the 95% interval of the ratio, in brackets, excludes 1. ",
      setup.advice.some((one) => one.demand) &&
        "With a deadline, the fewest late messages win, and then the shortest tail. ",
      "Floors, imported figures and emulated devices are not ranked, nor is an unreliable contender where a reliable one ran.",
      make("span.flag", "!"),
      " marks a figure with a warning; press it to read that.",
    ),
  ];
}
