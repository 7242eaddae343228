// The heading, every warning, and where the figures came from.

const failingElsewhere = () =>
  report.setups.filter((one) => one !== view.setup && one.notes.some((note) => note.current && note.kind === "failed"));

/**
 * Whatever should be known before a figure is read, each a link to its section.
 * @param {Setup | undefined} setup
 */
function statusPills(setup) {
  const notes = (/** @type {string} */ kind) => setup?.notes.filter((note) => note.kind === kind && note.current) ?? [];
  const failed = distinct(notes("failed").flatMap((note) => (setup?.programs ? note.subjects : note.vias)));
  const failing = setup?.programs ? "benchmark" : "contender";
  const regressions = setup ? regressionsOf(setup) : [];
  const outliers = distinct(setup?.maps.map((map) => map.run) ?? []).flatMap((run) => report.runs[run].outliers);
  const broken = report.validations.flatMap(({ checks }) => checks.filter((one) => one.verdict === "fail"));
  const passed = report.validations.flatMap(({ checks }) => checks.filter((one) => one.verdict === "pass"));
  return [
    report.gates.map(({ form, verdict }) =>
      sectionLink(
        "gate",
        pill(verdictTone(verdict), `${form === "budgets" ? "Budgets" : "Gate"}: ${verdictName(verdict)}`),
      ),
    ),
    broken.length > 0 &&
      sectionLink("validation", pill("bad", `Validation: ${counted(broken.length, "check")} failed`)),
    broken.length === 0 &&
      passed.length > 0 &&
      sectionLink("validation", pill("good", `Validation: ${counted(passed.length, "check")} passed`)),
    failed.length > 0 && sectionLink("warnings", pill("bad", `Failures in ${counted(failed.length, failing)}`)),
    failingElsewhere().length > 0 &&
      sectionLink("warnings", pill("doubt", `Failures in ${counted(failingElsewhere().length, "other set-up")}`)),
    regressions.length > 0 &&
      sectionLink(
        "trends",
        pill("bad", `${counted(regressions.length, "regression")} in ${counted(setup?.runs.length ?? 0, "run")}`),
      ),
    outliers.length > 0 && sectionLink("links", pill("bad", counted(outliers.length, "outlier"))),
    report.unreadable.length > 0 &&
      sectionLink("warnings", pill("bad", `${counted(report.unreadable.length, "file")} not read`)),
    setup?.cases.some((one) => report.runs[one.run].incomplete) &&
      sectionLink("context", pill("doubt", "Incomplete run")),
    setup?.cases.some((one) => one.emulated) && sectionLink("warnings", pill("doubt", "Emulated device")),
    notes("warning").length > 0 && sectionLink("warnings", pill("doubt", counted(notes("warning").length, "warning"))),
  ];
}

/** @param {string} absentSetup One that the page's address names in vain, or empty. */
function heading(absentSetup) {
  const { setup } = view;
  const run = report.runs[setup?.runs.at(-1) ?? report.runs.length - 1];
  const title = `${setup?.programs ? "Benchmarks" : "Interconnects"}${run.cpu && ` on ${run.cpu}`}`;
  document.title = `hetbench: ${report.checks.length === 1 ? report.checks[0].headline : title}`;
  const sources = distinct(setup?.cases.filter((one) => !one.imported).map((one) => one.run) ?? []).length;
  const facts = [
    ...(setup ? setupFacts(setup) : []),
    runName(run),
    labelsText(run),
    runTime(run),
    sources > 1 && `the newest figures of ${sources} runs`,
  ];
  const absent = `The link is to a set-up that this report does not have (${absentSetup}). These are other figures.`;
  return [
    make(
      "div.lead",
      make("div", make("h1", title), make("p.muted", facts.filter(Boolean).join(" · "))),
      make("div.controls", setupMenu("Set-up")),
    ),
    absentSetup && make("p.notice.doubt", absent),
    make("div.status", make("div.pills", statusPills(setup)), setup && glossary()),
  ];
}

/** @param {Note} note */
function noteRow(note) {
  const runs = note.runs.map((run) => report.runs[run].file).reverse();
  const lists = [note.vias, note.subjects, report.runs.length > 1 ? runs : []].filter((list) => list.length > 0);
  const brief = lists.map((list) => listed(list, 3)).join(" · ");
  const whole = () => lists.map((list) => make("p.muted.small", list.join(", ")));
  return make(
    "div.note",
    pill(note.kind === "failed" ? "bad" : note.kind === "warning" ? "doubt" : "plain", note.kind),
    make(
      "div",
      capitalised(note.text),
      lists.some((list) => list.length > 3) ? folded(brief, whole) : make("p.muted.small", brief),
    ),
  );
}

function warningsSection() {
  const notes = view.setup?.notes ?? [];
  const rows = [
    ...report.unreadable.map((text) => make("div.note", pill("bad", "not read"), make("div", text))),
    ...notes.filter((note) => note.current).map(noteRow),
  ];
  const rest = rows.splice(12);
  const earlier = notes.filter((note) => !note.current);
  const elsewhere = failingElsewhere().map((setup) =>
    make("p.footnote", `Something also failed in: ${setupId(setup)}`),
  );
  if (rows.length + earlier.length + elsewhere.length === 0) return [];
  return [
    lead("Warnings", "All that failed, casts doubt on a figure, or was left out."),
    make(
      "div.card.notes",
      view.setup && originLine(originOf([])),
      rows,
      rest.length > 0 &&
        named(
          "more",
          folded(`${rest.length} more`, () => rest),
        ),
      earlier.length > 0 &&
        named(
          "earlier",
          folded(`${earlier.length} of earlier runs`, () => earlier.map(noteRow)),
        ),
      elsewhere,
    ),
  ];
}

function contextSection() {
  const runsOf = (/** @type {Setup} */ setup) => [...setup.runs, ...setup.cases.map((one) => one.run)];
  const [own, taken] = [new Set(view.setup && runsOf(view.setup)), new Set(report.setups.flatMap(runsOf))];
  // A gate's or a validation's file may belong to no set-up.
  const runs = report.runs.filter((_, run) => own.has(run) || !taken.has(run)).reverse();
  const newest = report.runs[view.setup?.runs.at(-1) ?? 0];
  const [run, control] = picked(
    "context",
    "Run",
    runs,
    (one) => withTime(one.file, one),
    (one) => one === newest,
  );
  const labels = Object.entries(run[0].labels).map(([key, value]) => [`label ${key}`, value]);
  const facts = [["file", run[0].file], ...labels, ...run[0].facts];
  return [
    lead("Context", "Where, when and how the figures were measured.", runs.length > 1 && control),
    make(
      "div.card",
      run[0].incomplete && make("p.notice.doubt", "This run did not finish, so its results are incomplete."),
      make(
        "dl",
        facts.map(([name, value]) => [make("dt", name), make("dd", value)]),
      ),
    ),
  ];
}
