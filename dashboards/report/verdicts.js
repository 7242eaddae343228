// What the gate and the conformance suite found.

/** @param {string} verdict */
const verdictTone = (verdict) => (verdict === "pass" ? "good" : verdict === "inconclusive" ? "doubt" : "bad");
const verdictName = (/** @type {string} */ verdict) => verdict.replace("_", " ");

/** @param {{run: number, host: string}} one */
const provenance = ({ run, host }) =>
  [host, runName(report.runs[run]), runTime(report.runs[run])].filter(Boolean).join(" · ");

/** @param {Gate} gate */
function gateCard(gate) {
  const budgets = gate.form === "budgets";
  const title = budgets
    ? "Budgets"
    : `${gate.form === "live" ? "Two builds, interleaved" : "Two stored runs"}, threshold ${formatChange(1 + gate.threshold)}`;
  const figure = (/** @type {Judgement} */ one, /** @type {number | undefined} */ value) =>
    value !== undefined && formatFigure(one.metric, value);
  const cases = table(
    gate.cases,
    [
      { title: "Verdict", cell: (one) => pill(verdictTone(one.verdict), verdictName(one.verdict)) },
      { title: "Contender", cell: (one) => contenderTag(one.via, lookOf(one)) },
      { title: "Case", cell: subjectName },
      { title: "Memory", cell: (one) => one.memory !== "host" && one.memory },
      { title: "Link", cell: (one) => one.link },
      { title: "Statistic", cell: (one) => statisticName(one.metric) },
      { title: budgets ? "Budget" : "Reference", kind: "number", cell: (one) => figure(one, one.reference) },
      { title: "Measured", kind: "number", cell: (one) => figure(one, one.value) },
      { title: "Slowdown", kind: "number", cell: (one) => one.slowdown && formatChange(one.slowdown.value) },
      { title: "Interval", kind: "number", cell: (one) => one.slowdown?.interval?.map(formatChange).join(" to ") },
      { title: "Reason", kind: "prose", cell: (one) => one.reason },
    ],
    8,
  );
  const caption = make(
    "figcaption",
    make("h3", `${title} `, pill(verdictTone(gate.verdict), verdictName(gate.verdict))),
    make("span.muted.small", provenance(gate)),
  );
  return make(
    "figure.card",
    caption,
    cases,
    gate.notes.map((note) => make("p.footnote", capitalised(note))),
  );
}

function gateSection() {
  if (report.gates.length === 0) return [];
  return [
    lead("Gate", "The newest verdict of each kind, with the worst case first."),
    make("div.stack", report.gates.map(gateCard)),
  ];
}

/** The first whose verdicts all occur among a cell's checks stands for the cell. */
const matrixMarks = [
  { needs: ["fail"], sign: "✕", tone: "bad", meaning: "failed" },
  { needs: ["pass", "not_available"], sign: "(✓)", tone: "doubt", meaning: "passed where available" },
  { needs: ["not_available"], sign: "?", tone: "doubt", meaning: "not available here" },
  { needs: ["pass"], sign: "✓", tone: "good", meaning: "passed" },
  { needs: ["unsupported"], sign: "–", tone: "plain", meaning: "declared absent, and seen to be refused" },
];

/** @param {Validation} validation */
function validationCard(validation) {
  const { checks } = validation;
  const numbered = (/** @type {string} */ rule) => +!/^R\d/.test(rule);
  const rules = distinct(checks.map((one) => one.rule)).sort(
    (a, b) => numbered(a) - numbered(b) || a.localeCompare(b, "en", { numeric: true }),
  );
  const rows = groupsOf(checks, (one) => one.via).flatMap((own) => {
    // A check in which the kind of memory plays no part counts for every kind.
    const kinds = distinct(own.map((one) => one.memory)).filter((kind, _, all) => kind !== "any" || all.length === 1);
    return kinds.map((memory) => ({
      via: own[0].via,
      memory,
      own: own.filter((one) => one.memory === memory || one.memory === "any"),
    }));
  });
  /** @param {string} rule @returns {Column<(typeof rows)[0]>} */
  const column = (rule) => ({
    title: rule,
    cell: ({ own }) => {
      const cell = own.filter((one) => one.rule === rule);
      const mark = matrixMarks.find(({ needs }) =>
        needs.every((verdict) => cell.some((one) => one.verdict === verdict)),
      );
      return (
        mark &&
        withAttributes(make(`span.mark.${mark.tone}`, mark.sign), {
          title: `${rule}: ${mark.meaning} (${counted(cell.length, "check")})`,
        })
      );
    },
  });
  const matrix = table(rows, [
    { title: "Contender", cell: (row) => contenderTag(row.via, lookOf(row)) },
    { title: "Memory", cell: (row) => row.memory },
    ...rules.map(column),
  ]);
  const tally = groupsOf(checks, (one) => one.verdict).map(
    (alike) => `${alike.length} ${verdictName(alike[0].verdict)}`,
  );
  const figures = () =>
    table(checks, [
      { title: "Check", cell: (one) => one.name },
      { title: "Verdict", cell: (one) => verdictName(one.verdict) },
      { title: "Detail", kind: "prose", cell: (one) => one.detail },
    ]);
  const failures = checks
    .filter((one) => one.verdict === "fail")
    .map((one) =>
      make(
        "div.notice.bad",
        folded(one.name, () => make("pre", one.detail)),
      ),
    );
  const legend = make(
    "div.legend",
    matrixMarks.map((mark) => make("span", make(`span.mark.${mark.tone}`, mark.sign), mark.meaning)),
  );
  return figureCard(
    `${counted(checks.length, "check")}: ${tally.join(", ")}`,
    provenance(validation),
    [make("div.matrix.plot", matrix), failures, legend],
    figures,
    [],
  );
}

function validationSection() {
  if (report.validations.length === 0) return [];
  return [
    lead("Validation", "The rules of the API, checked on this hardware."),
    make("div.stack", report.validations.map(validationCard)),
  ];
}
