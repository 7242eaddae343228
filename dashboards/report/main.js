// Puts the sections in the page.

/** @param {(setup: Setup) => Child} content */
const ofSetup = (content) => () => view.setup && content(view.setup);

/** @param {string} suite */
const ofSuite = (suite) =>
  ofSetup((setup) =>
    suiteSection(
      capitalised(suite),
      setup.cases.filter((one) => one.suite === suite),
    ),
  );

/**
 * By the id of their element, in the order of the page.
 * @type {Record<string, () => Child>}
 */
const sections = {
  answer: ofSetup(answerSection),
  gate: gateSection,
  latency: ofSuite("latency"),
  throughput: ofSuite("throughput"),
  suites: ofSetup(otherSuitesSection),
  links: ofSetup(linksSection),
  tails: ofSetup(tailsSection),
  jitter: ofSetup(jitterSection),
  overhead: ofSetup(overheadSection),
  trends: ofSetup(trendsSection),
  validation: validationSection,
  warnings: warningsSection,
  context: contextSection,
};

const filteredSections = ["latency", "throughput", "suites", "tails", "jitter", "overhead", "trends"];

/** @param {string[]} ids */
function showSections(ids) {
  for (const id of ids) fill(byId(id), sections[id]());
  drawPending();
}

function showPage() {
  fill(byId("heading"), heading());
  fill(byId("filters"), filterBar());
  showSections(Object.keys(sections));
  const present = Object.keys(sections).filter((id) => id !== "answer" && byId(id).hasChildNodes());
  const titleOf = (/** @type {string} */ id) =>
    byId(id).querySelector("select[name=Suite]") && id === "suites"
      ? "Other suites"
      : (byId(id).querySelector("h2")?.textContent ?? "");
  const link = (/** @type {string} */ id) => withAttributes(make("a", titleOf(id)), { href: `#${id}` });
  fill(byId("contents"), present.map(link));
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  showPage();
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
byId("theme").addEventListener("click", () => setTheme(!isDark()));
// Chart.js follows the window by itself, and the heat map does not. A phone changes its height as it scrolls.
let pageWidth = innerWidth;
addEventListener("resize", () => {
  if (pageWidth !== innerWidth) showSections(["links"]);
  pageWidth = innerWidth;
});
setTheme(prefersDark.matches);
