// What a set-up is called, what its terms mean, and the menus that choose one.

/** @param {Setup} setup */
function setupFacts(setup) {
  if (setup.programs) return [setup.host, setup.cpus && `CPUs ${setup.cpus}`, "own programs", "", ""];
  return [
    setup.host,
    setup.cpus && `CPUs ${setup.cpus}`,
    `${setup.memory} memory`,
    setup.wait === "unknown" ? "" : `${setup.wait} waiting`,
    setup.wait === "unknown" ? "imported" : setup.touch ? "payloads touched" : "payloads untouched",
  ];
}

/** @param {Setup} setup */
const setupId = (setup) => [...setupFacts(setup), setup.remote && "several hosts"].filter(Boolean).join(", ");

/** @type {[fact: RegExp, meaning: string][]} */
const factMeanings = [
  [/^host memory/, "Buffers in ordinary RAM, from each library's own allocator, which may make them quicker to send."],
  [/^heap memory/, "Buffers in ordinary RAM that the program allocated itself, unknown to the library."],
  [/:.* memory$/, "The sender's buffers are of the first kind, and the receiver's of the second."],
  [/ memory$/, "Buffers of this kind, from a device's runtime."],
  [/^spin /, "Each side polls without pause. It answers soonest, and occupies a whole CPU."],
  [/^sleep /, "Each side sleeps until the kernel wakes it. It frees the CPU, and answers later."],
  [/^adaptive /, "Each side polls briefly, and then sleeps."],
  [/^payloads touched/, "The sender writes every payload and the receiver reads it, as a real program would."],
  [/^payloads untouched/, "Nobody writes or reads the payloads, which flatters shared memory at large sizes."],
  [/^own programs/, "Google Benchmark programs or whole commands. Each does other work, so none is ranked."],
  [/^imported/, "Another tool measured these figures, and did not say on what machine or how it waited."],
];

/** Explains the terms of every set-up in the report, so that the menu can be understood too. */
function glossary() {
  const facts = distinct([2, 3, 4].flatMap((at) => report.setups.map((setup) => setupFacts(setup)[at])));
  const entries = facts.map((fact) => {
    const meaning = factMeanings.find(([pattern]) => pattern.test(fact))?.[1];
    return meaning && [make("dt", fact), make("dd", meaning)];
  });
  return named(
    "terms",
    folded("What the set-up's terms mean", () =>
      make("dl.card", entries, make("dt", "CPUs"), make("dd", "Those to which the two sides were pinned.")),
    ),
  );
}

/**
 * Each set-up is named by what sets it apart from the others.
 * @param {string} label
 */
function setupMenu(label) {
  if (!view.setup || report.setups.length < 2) return undefined;
  const differs = (/** @type {string} */ fact, /** @type {number} */ at) =>
    fact && report.setups.some((other) => setupFacts(other)[at] !== fact);
  const names = report.setups.map((one) => shortened(setupFacts(one).filter(differs).join(", "), 90));
  return menu(label, names, report.setups.indexOf(view.setup), (index) =>
    changeView(() => {
      view.setup = report.setups[index];
      view.choices.delete("context Run");
    }),
  );
}

/**
 * The machine, set-up and runs of these cases, or of the whole set-up if there are none.
 * @param {Case[]} cases
 */
function originOf(cases) {
  const setup = /** @type {Setup} */ (view.setup);
  const own = (cases.length > 0 ? cases : setup.cases).filter((one) => !one.imported);
  const imported = distinct(cases.filter((one) => one.imported).map((one) => fileName(report.runs[one.run])));
  const from = imported.length > 0 && `imported from ${listed(imported, 3)}, and not measured in this set-up`;
  if (own.length === 0 && from) return `${capitalised(from)} · ${setup.memory} memory`;
  const runs = distinct(own.map((one) => one.run)).sort((a, b) => b - a);
  const newest = report.runs[runs[0] ?? setup.runs[0]];
  const names = runs.map((run) => runName(report.runs[run]));
  return [newest.cpu, ...setupFacts(setup), listed(names, 3), newest.time.slice(0, 10), from && `hollow: ${from}`]
    .filter(Boolean)
    .join(" · ");
}

/** @param {string} origin */
function originLine(origin) {
  const facts = origin.split(/(?<= ·) /).map((fact) => [make("span.whole", fact), " "]);
  return make("p.origin", make("span", facts), setupMenu("Change set-up"));
}
