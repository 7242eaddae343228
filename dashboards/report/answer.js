// What to use. The ranking is made in harness/report/advice.cpp; this only words it.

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
  const tallies = groupsOf(
    advice.flatMap((one) => one.leaders.map((leader) => ({ via: setup.cases[leader].via, one }))),
    ({ via }) => via,
  ).map((leads) => ({
    via: leads[0].via,
    leads: leads.length,
    ties: leads.filter(({ one }) => one.leaders.length > 1).length,
    wins: leads.filter(({ one }) => one.leaders.length === 1 && one.margin).length,
  }));
  const best = tallies.filter(({ leads }) => tallies.every((other) => other.leads <= leads));
  const { leads, wins, ties } = best[0];
  const parts = [
    wins && `fastest in ${wins}`,
    ties && `tied for first in ${ties}`,
    leads > wins + ties && `unopposed in ${leads - wins - ties}`,
  ];
  const record = best.length > 1 ? `each first or tied in ${leads}` : parts.filter(Boolean).join(", ");
  const locality = advice[0].locality;
  return make(
    "th",
    make("div.where", localityNames.get(locality), locality === "host" && !setup.remote && " (on loopback)"),
    make(best.length > 1 ? "div.champion.several" : "div.champion", best.map(({ via }) => via).join(" or ")),
    `${capitalised(record)} of ${counted(advice.length, "case")}`,
  );
}

/** @param {Setup} setup @param {Advice | undefined} advice */
function adviceCell(setup, advice) {
  if (!advice) return make("td");
  const [best, ...tied] = advice.leaders.map((leader) => setup.cases[leader]);
  const next = advice.next === undefined ? undefined : setup.cases[advice.next];
  const warnings = distinct([best, ...tied, next].flatMap((one) => one?.warnings ?? []));
  const flag =
    warnings.length > 0 && withAttributes(make("span.flag", "!"), { title: warnings.map(capitalised).join("\n") });
  const margin = next &&
    advice.margin && [
      make("b", formatFigure("ratio", advice.margin.value)),
      ` ${best.metric.endsWith("_share") ? "better" : "faster"} than ${next.via}`,
      tied.length === 0 && ` (${formatInterval("ratio", advice.margin.interval)})`,
    ];
  const tie =
    tied.length > 0 &&
    withAttributes(
      make(
        "span",
        `Ties ${listed(
          tied.map((one) => one.via),
          2,
        )}`,
      ),
      { title: tied.map((one) => one.via).join(", ") },
    );
  const cell = make(
    "td",
    make(
      "div.pick",
      make(
        "span",
        entrantTag(best),
        tie && pill("plain", "tie"),
        "lost" in best.metrics && pill("doubt", "unreliable"),
      ),
      make("span", flag, formatFigure(best.metric, best.value)),
    ),
    make("div.margin", tie, tie && margin && "; ", margin, !tie && !margin && "The only candidate"),
  );
  return withAttributes(cell, { "data-where": localityNames.get(advice.locality) ?? "" });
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
  const rowOf = (/** @type {Advice[]} */ row) =>
    make(
      "tr",
      make(
        "th",
        make("b", `${row[0].suite} ${formatSize(row[0].size)}`),
        row[0].variant || statisticName(setup.cases[row[0].leaders[0]].metric),
      ),
      columns.map((locality) =>
        adviceCell(
          setup,
          row.find((one) => one.locality === locality),
        ),
      ),
    );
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
