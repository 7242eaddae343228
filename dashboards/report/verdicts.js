// What the gate and the conformance suite found.

/** @param {string} verdict */
const verdictTone = (verdict) => (verdict === "pass" ? "good" : verdict === "inconclusive" ? "doubt" : "bad");
const verdictName = (/** @type {string} */ verdict) => verdict.replace("_", " ");

/** @param {{run: number, host: string}} one @param {string} time */
const provenance = ({ run, host }, time) => [host, runName(report.runs[run]), time].filter(Boolean).join(" · ");

/** A judgement that is not of one case has "any" for its suite or contender, and 0 for its size. */
const judgedSubject = (/** @type {Judgement} */ one) => (one.size > 0 || one.name ? subjectName(one) : one.suite);

/** @param {Judgement} one */
const judgedName = (one) =>
  one.name ??
  ([judgedSubject(one), one.via, one.link].filter((part) => part && part !== "any").join(", ") || "the whole run");

const gateForms = new Map([
  ["live", "Two builds, interleaved"],
  ["stored", "Two stored runs"],
  ["history", "Against the runs before"],
]);

/**
 * The counts by verdict, and the worst slowdown.
 * @param {Gate} gate
 */
function gateSummary({ form, counts, cases, worst }) {
  const one = worst === undefined ? undefined : cases[worst];
  return make(
    "div.summary",
    make(
      "div.pills",
      counts.map(([verdict, count]) => pill(verdictTone(verdict), `${count} ${verdictName(verdict)}`)),
    ),
    one?.slowdown &&
      make(
        "p",
        form === "budgets" ? "Furthest past its limit: " : "Worst slowdown: ",
        make("b", formatChange(one.slowdown.value)),
        ` in the ${statisticName(one.metric)} of ${judgedName(one)} (${verdictName(one.verdict)})`,
      ),
  );
}

/**
 * Cases that have no figure, all for one reason.
 * @param {Judgement[]} alike
 */
function blankCases(alike) {
  const { verdict, reason } = alike[0];
  const what = alike.length === 1 ? (alike[0].name ?? capitalised(judgedName(alike[0]))) : counted(alike.length, "case");
  const text = `${what}: ${reason}`;
  const names = () => make("p.muted.small", alike.map(judgedName).join("; "));
  return make(
    "div.note",
    pill(verdictTone(verdict), verdictName(verdict)),
    make("div", text, alike.length > 1 && folded("Which", names)),
  );
}

/** @param {Gate} gate */
function gateCard(gate) {
  const budgets = gate.form === "budgets";
  const title = budgets
    ? "Budgets"
    : `${gateForms.get(gate.form) ?? "Gate"}, threshold ${formatChange(1 + gate.threshold)}`;
  const several = gate.cases.some((one) => !one.name || one.via !== gate.cases[0].via);
  const figure = (/** @type {Judgement} */ one, /** @type {number | undefined} */ value) =>
    value !== undefined && figureTag(one.metric, value);
  /** @type {Column<Judgement>[]} */
  const columns = [
    { title: "Verdict", cell: (one) => pill(verdictTone(one.verdict), verdictName(one.verdict)) },
    { title: "Contender", cell: (one) => several && contenderTag(one.via, lookOf(one)) },
    { title: "Case", kind: gate.cases.some((one) => one.name) ? "prose" : undefined, cell: judgedSubject },
    { title: "Memory", cell: (one) => one.memory !== "host" && one.memory },
    { title: "Link", cell: (one) => one.link },
    { title: "Statistic", cell: (one) => statisticName(one.metric) },
    { title: budgets ? "Budget" : "Reference", kind: "number", cell: (one) => figure(one, one.reference) },
    { title: "Measured", kind: "number", cell: (one) => figure(one, one.value) },
    {
      title: budgets ? "Past budget" : "Slowdown",
      kind: "number",
      cell: (one) => one.slowdown && changeTag(one.slowdown.value),
    },
    { title: "Interval", kind: "number", cell: (one) => intervalTag(one.slowdown?.interval, changeTag) },
    { title: "Own change", kind: "number", cell: (one) => one.own && changeTag(one.own.value) },
    { title: "Over baseline", kind: "number", cell: (one) => one.relative && changeTag(one.relative.value) },
    { title: "Baseline", cell: (one) => one.baseline },
    { title: "Reason", kind: "prose", cell: (one) => one.reason },
  ];
  const cases = table({ rows: gate.cases.filter((one) => one.value !== undefined), columns }, 8);
  const origin = provenance(gate, gate.time && `judged ${runTime(gate)}`);
  const caption = make(
    "figcaption",
    make("h3", `${title} `, pill(verdictTone(gate.verdict), verdictName(gate.verdict))),
    make("span.muted.small", origin),
  );
  const blanks = groupsOf(
    gate.cases.filter((one) => one.value === undefined),
    (one) => [one.verdict, one.reason],
  );
  return make(
    "figure.card",
    caption,
    gateSummary(gate),
    gate.steps.map((step) => make("p.notice.bad", step)),
    cases,
    blanks.map(blankCases),
    gate.notes.map((note) => make("p.footnote", capitalised(note))),
    make("div.behind", make("div.saving", saveTableButton(title, { rows: gate.cases, columns }, origin))),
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

/** The matrix's columns, as docs/reference/rules.md and docs/reference/hetbench.md have them. */
const ruleMeanings = new Map([
  ["R1", "Matching: the k-th message goes to the k-th receive"],
  ["R2", "No receive started: a reliable message waits"],
  ["R3", "Truncation: a short receive gets the prefix and the true length"],
  ["R4", "Completion: a finished operation is done with its memory"],
  ["R5", "Write, then signal: a write is visible before a later send"],
  ["R6", "Timeouts: every wait has one"],
  ["R7", "Destruction: closing drains, tells the peer and frees"],
  ["R8", "Disconnection: a lost peer is reported, after its messages"],
  ["R9", "Passive target: one-sided operations need no call there"],
  ["R10", "Threads: any may use an endpoint at once"],
  ["R11", "Third parties: the raw modes add no byte"],
  ["R12", "Zero-copy: a sender may fill the receiver's buffer"],
  ["R13", "Strangers: a listener admits only proper peers"],
  ["R14", "Event loops: a poller hands over each result once"],
  ["R15", "Peek: the next message shows its size, and stays"],
  ["R16", "Counts: a sender knows what was delivered"],
  ["R17", "Bursts: short sends share a call, and still leave"],
  ["R18", "Encryption: only the right peer, and nothing altered"],
  ["R19", "Topics: whole frames in order, and an exact count of those missed"],
  ["R20", "Samples: never rewritten while held, and read-only"],
  ["R21", "Isolation: a faulty subscriber harms no other"],
  ["R22", "A topic's end: a close differs from a death"],
  ["R23", "Real time: no hidden work after set-up"],
  ["API", "Set-up, transfers that allocate nothing, and confined machines"],
  ["Group", "The collective layer"],
  ["Model", "Random scripts of operations"],
]);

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
  const matrix = table({
    rows,
    columns: [
      { title: "Contender", cell: (row) => contenderTag(row.via, lookOf(row)) },
      { title: "Memory", cell: (row) => row.memory },
      ...rules.map(column),
    ],
  });
  const tally = groupsOf(checks, (one) => one.verdict).map(
    (alike) => `${alike.length} ${verdictName(alike[0].verdict)}`,
  );
  /** @type {Sheet<(typeof checks)[0]>} */
  const sheet = {
    rows: checks,
    columns: [
      { title: "Check", cell: (one) => one.name },
      { title: "Verdict", cell: (one) => verdictName(one.verdict) },
      { title: "Detail", kind: "prose", cell: (one) => one.detail },
    ],
  };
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
  const meanings = make(
    "div.legend.rules",
    rules
      .filter((rule) => ruleMeanings.has(rule))
      .map((rule) => make("span", make("b", rule), ` ${ruleMeanings.get(rule)}`)),
  );
  const title = `${counted(checks.length, "check")}: ${tally.join(", ")}`;
  const origin = provenance(validation, runTime(report.runs[validation.run]));
  return make(
    "figure.card",
    make("figcaption", make("h3", title), make("span.muted.small", origin)),
    [make("div.matrix.plot", matrix), failures, legend, meanings],
    make(
      "div.behind",
      folded("Table", () => table(sheet)),
      make("div.saving", saveTableButton("Validation", sheet, origin)),
    ),
  );
}

function validationSection() {
  if (report.validations.length === 0) return [];
  return [
    lead("Validation", "The rules of the API, checked on this hardware."),
    make("div.stack", report.validations.map(validationCard)),
  ];
}
