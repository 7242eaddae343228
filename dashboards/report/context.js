// The heading, every warning, and where the figures came from.

/**
 * Whatever should be known before a figure is read, each a link to its section.
 * @param {Setup | undefined} setup
 */
function statusPills(setup) {
  const current = (/** @type {Note} */ note) =>
    note.runs.some((run) => run === setup?.runs.at(-1) || setup?.cases.some((one) => one.run === run));
  const notes = (/** @type {string} */ kind) => report.notes.filter((note) => note.kind === kind && current(note));
  const failed = distinct(notes("failed").flatMap((note) => note.vias));
  const regressions = setup ? regressionsOf(setup) : [];
  const outliers = distinct(setup?.maps.map((map) => map.run) ?? []).flatMap((run) => report.runs[run].outliers);
  const broken = report.validations.flatMap(({ checks }) => checks.filter((one) => one.verdict === "fail"));
  const passed = report.validations.flatMap(({ checks }) => checks.filter((one) => one.verdict === "pass"));
  const link = (/** @type {string} */ section, /** @type {Child} */ content) =>
    withAttributes(make("a", content), { href: `#${section}` });
  return [
    report.gates.map(({ form, verdict }) =>
      link("gate", pill(verdictTone(verdict), `${form === "budgets" ? "Budgets" : "Gate"}: ${verdictName(verdict)}`)),
    ),
    broken.length > 0 && link("validation", pill("bad", `Validation: ${counted(broken.length, "check")} failed`)),
    broken.length === 0 &&
      passed.length > 0 &&
      link("validation", pill("good", `Validation: ${counted(passed.length, "check")} passed`)),
    failed.length > 0 && link("warnings", pill("bad", `Failures in ${counted(failed.length, "contender")}`)),
    regressions.length > 0 &&
      link(
        "trends",
        pill("bad", `${counted(regressions.length, "regression")} in ${counted(setup?.runs.length ?? 0, "run")}`),
      ),
    outliers.length > 0 && link("links", pill("bad", counted(outliers.length, "outlier"))),
    report.unreadable.length > 0 &&
      link("warnings", pill("bad", `${counted(report.unreadable.length, "file")} not read`)),
    setup?.cases.some((one) => report.runs[one.run].incomplete) && link("context", pill("doubt", "Incomplete run")),
    setup?.cases.some((one) => one.emulated) && link("warnings", pill("doubt", "Emulated device")),
    notes("warning").length > 0 && link("warnings", pill("doubt", counted(notes("warning").length, "warning"))),
  ];
}

function heading() {
  const { setup } = view;
  const run = report.runs[setup?.runs.at(-1) ?? report.runs.length - 1];
  const title = `Interconnects${run.cpu && ` on ${run.cpu}`}`;
  document.title = `hetbench: ${title}`;
  const sources = distinct(setup?.cases.map((one) => one.run) ?? []).length;
  const facts = [
    ...(setup ? setupFacts(setup) : []),
    runName(run),
    runTime(run),
    sources > 1 && `the newest figures of ${sources} runs`,
  ];
  // A setup is named by what sets it apart from the others.
  const differs = (/** @type {string} */ fact, /** @type {number} */ at) =>
    fact && report.setups.some((other) => setupFacts(other)[at] !== fact);
  const names = report.setups.map((one) => shortened(setupFacts(one).filter(differs).join(", "), 90));
  const choose = (/** @type {number} */ index) => {
    Object.assign(view, { setup: report.setups[index], reach: "" });
    showPage();
    byId("heading").querySelector("select")?.focus();
  };
  return [
    make(
      "div.lead",
      make("div", make("h1", title), make("p.muted", facts.filter(Boolean).join(" · "))),
      setup && names.length > 1 && make("div.controls", menu("Setup", names, report.setups.indexOf(setup), choose)),
    ),
    make("div.pills", statusPills(setup)),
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
  const rows = [
    ...report.unreadable.map((text) => make("div.note", pill("bad", "not read"), make("div", text))),
    ...report.notes.map(noteRow),
  ];
  if (rows.length === 0) return [];
  const rest = rows.splice(12);
  return [
    lead("Warnings", "All that failed, casts doubt on a figure, or was left out."),
    make("div.card", rows, rest.length > 0 && folded(`${rest.length} more`, () => rest)),
  ];
}

function contextSection() {
  const [run, control] = picked(
    "context",
    "Run",
    [...report.runs].reverse(),
    (one) => withTime(one.file, one),
    (one) => one === report.runs[view.setup?.runs.at(-1) ?? 0],
  );
  const facts = [["file", run[0].file], ...run[0].facts];
  return [
    lead("Context", "Where, when and how the figures were measured.", report.runs.length > 1 && control),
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
