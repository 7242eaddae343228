// The verdict of `hetbench check`, for a reader who knows nothing of interconnects.
// harness/gate/acceptance.cpp words the findings.

/** @param {string} verdict */
const checkSign = (verdict) => (verdict === "pass" ? "✓" : verdict === "inconclusive" ? "?" : "✕");

/** More would push the other parts off the first screen. */
const mostFindingsShown = 3;

/** @param {CheckPart} part */
function checkPart({ title, verdict, summary, findings }) {
  const word = verdict === "pass" ? "Yes" : verdict === "inconclusive" ? "Not proven" : "No";
  const list = (/** @type {string[]} */ texts) =>
    make(
      "ul",
      texts.map((text) => make("li", capitalised(text))),
    );
  const rest = findings.slice(mostFindingsShown);
  const card = make(
    "div.card.part",
    make("h3", title),
    make(`span.pill.${verdictTone(verdict)}`, `${checkSign(verdict)} ${word}`),
    make(
      "div",
      make("p", summary),
      findings.length > 0 && list(findings.slice(0, mostFindingsShown)),
      rest.length > 0 &&
        named(
          "more",
          folded(`${rest.length} more`, () => list(rest)),
        ),
    ),
  );
  return named(title, card);
}

/** @param {Check} check */
function checkCard(check) {
  const run = report.runs[check.run];
  const facts = [check.host, run.cpu, runTime(run), run.commit && `commit ${run.commit}`, labelsText(run)];
  return make(
    "div.check",
    make(
      `div.banner.${verdictTone(check.verdict)}`,
      withAttributes(make("span.sign", checkSign(check.verdict)), { "aria-hidden": "true" }),
      make("div", make("h1", check.headline), make("p", check.explanation)),
    ),
    make("p.muted", facts.filter(Boolean).join(" · ")),
    check.parts.map(checkPart),
  );
}

function checkSection() {
  if (report.checks.length === 0) return [];
  return [report.checks.map(checkCard), make("p.footnote", "The rest of this page is the evidence, for engineers.")];
}
