// What to use. The ranking is made in harness/report/findings.cpp; this only words it.

const localityNames = new Map([
  ["thread", "Between threads"],
  ["process", "Between processes"],
  ["host", "Between hosts"],
  ["device", "With a device"],
]);

/** Past this many rows, each suite shows only its smallest, middle and largest size until all are asked for. */
const mostAnswerRows = 10;

/**
 * Whoever leads most often at one locality.
 * @param {Setup} setup @param {Advice[]} advice
 */
function championCell(setup, advice) {
  const { locality } = advice[0];
  const where = make(
    "div.where",
    localityNames.get(locality),
    locality === "host" && !setup.remote && " (on loopback)",
  );
  const contested = advice.filter((one) => one.leaders.length > 1 || one.next);
  if (contested.length === 0) {
    const vias = distinct(advice.map((one) => one.leaders[0].via));
    return make("th", where, make("div.champion.several", vias.join(", ")), "No rival was measured");
  }
  const leads = contested.flatMap(({ leaders }) => leaders.map(({ via }) => ({ via, alone: leaders.length === 1 })));
  const records = groupsOf(leads, ({ via }) => via);
  const best = records.filter((record) => records.every((other) => other.length <= record.length));
  const wins = best[0].filter(({ alone }) => alone).length;
  const ties = best[0].length - wins;
  const parts = [wins && `fastest in ${wins}`, ties && `tied for first in ${ties}`].filter(Boolean);
  const summary = best.length > 1 ? `each first or tied in ${best[0].length}` : parts.join(", ");
  const names = best.map((record) => record[0].via).join(" or ");
  const champion = make(best.length > 1 ? "div.champion.several" : "div.champion", names);
  return make("th", where, champion, `${capitalised(summary)} of ${counted(contested.length, "comparison")}`);
}

/** @param {Advice | undefined} advice */
function adviceCell(advice) {
  if (!advice) return make("td");
  const { leaders, next, margin } = advice;
  const best = leaders[0];
  const tied = leaders.slice(1).map((one) => one.via);
  const warnings = distinct([...leaders, next].flatMap((one) => one?.warnings ?? [])).map(capitalised);
  const flag = warnings.length > 0 && withAttributes(make("span.flag", "!"), { title: warnings.join("\n") });
  const tie = tied.length > 0 && withAttributes(make("span", `Ties ${listed(tied, 2)}`), { title: tied.join(", ") });
  const ahead = margin && [
    make("b", formatFigure("ratio", margin.value)),
    ` ${best.metric.endsWith("_share") ? "better" : "faster"} than ${next?.via}`,
    !tie && ` (${formatInterval("ratio", margin.interval)})`,
  ];
  const name = make("span", entrantTag(best), tie && pill("plain", "tie"), best.unreliable && pill("doubt", "lossy"));
  const cell = make(
    "td",
    make("div.pick", name, make("span", flag, formatFigure(best.metric, best.value))),
    make("div.margin", tie, tie && ahead && "; ", ahead, !tie && !ahead && "The only candidate"),
  );
  return withAttributes(cell, { "data-where": localityNames.get(advice.locality) ?? "" });
}

/** @param {Setup} setup @param {Advice} advice */
function subjectCell(setup, advice) {
  const { commit } = report.runs[advice.run];
  const older = commit !== report.runs[setup.runs[setup.runs.length - 1]].commit;
  return make(
    "th",
    make("b", `${advice.suite} ${formatSize(advice.size)}`),
    advice.variant || statisticName(advice.leaders[0].metric),
    older && `, as of ${runName(report.runs[advice.run])}`,
  );
}

/** @param {Setup} setup */
function withoutAnswer(setup) {
  const contenders = setup.cases.filter((one) => !isFloor(one));
  let why = "there are too few rounds for an interval";
  if (contenders.every((one) => one.imported)) why = "imported figures were not measured side by side";
  if (contenders.every((one) => one.emulated)) why = "figures from an emulated device are no guide to real hardware";
  if (contenders.length === 0) why = "no contender gave a figure";
  return make("p.card.muted", `No winner is called: ${why}.`);
}

/** @param {Setup} setup */
function answerSection(setup) {
  if (setup.advice.length === 0) return withoutAnswer(setup);
  const columns = [...localityNames.keys()].filter((locality) => setup.advice.some((one) => one.locality === locality));
  const rows = groupsOf(setup.advice, subjectName);
  const brief = groupsOf(rows, (row) => row[0].suite).flatMap((suite) =>
    distinct([suite[0], suite[suite.length >> 1], suite[suite.length - 1]]),
  );
  const shown = rows.length <= mostAnswerRows || view.choices.has("answer") ? rows : brief.slice(0, mostAnswerRows);
  const rowOf = (/** @type {Advice[]} */ row) => {
    const cells = columns.map((locality) => adviceCell(row.find((one) => one.locality === locality)));
    return make("tr", subjectCell(setup, row[0]), cells);
  };
  const champions = columns.map((locality) =>
    championCell(
      setup,
      setup.advice.filter((one) => one.locality === locality),
    ),
  );
  const showAll = () => {
    view.choices.set("answer", "all");
    showSections(["answer"]);
  };
  return [
    make(
      "div.card.answer",
      make(
        "table",
        make("thead", make("tr", make("th", make("div.where", "What to use")), champions)),
        make("tbody", shown.map(rowOf)),
      ),
      shown.length < rows.length && button("link", `Show all ${rows.length} cases`, showAll),
    ),
    make(
      "p.footnote",
      "Contenders are compared round by round. One is called faster only when the 95% interval of the ratio, in brackets, excludes 1. ",
      "Floors, imported figures and emulated devices are not ranked, nor is an unreliable contender where a reliable one ran.",
      make("span.flag", "!"),
      " marks a figure with a warning.",
    ),
  ];
}
