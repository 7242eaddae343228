// Puts the sections in the page, and keeps them and the address in step with the view.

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
  check: checkSection,
  answer: ofSetup(answerSection),
  gate: gateSection,
  deadlines: ofSetup(deadlinesSection),
  timeline: ofSetup(timelineSection),
  cores: ofSetup(coresSection),
  benchmarks: ofSetup(benchmarksSection),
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

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let dark = prefersDark.matches;
/** A set-up that the address names, and that this report does not have. */
let absentSetup = "";

function showContents() {
  const present = Object.keys(sections).filter((id) => byId(id).querySelector("h2"));
  const titleOf = (/** @type {string} */ id) =>
    byId(id).querySelector("select[name=Suite]") && id === "suites"
      ? "Other suites"
      : (byId(id).querySelector("h2")?.textContent ?? "");
  fill(
    byId("contents"),
    present.map((id) => sectionLink(id, titleOf(id))),
  );
}

function updateLinks() {
  for (const link of allOf("[data-section]")) link.setAttribute("href", addressOf(link.dataset.section ?? ""));
}

/** @param {string[]} ids */
function showPage(ids = Object.keys(sections)) {
  root.dataset.theme = dark && !isPrinting() ? "dark" : "light";
  fill(byId("heading"), heading(absentSetup));
  fill(byId("filters"), filterBar());
  for (const id of ids) fill(byId(id), sections[id]());
  for (const fold of allOf("details[data-name]:not([open])")) if (view.open.has(placeOf(fold))) unfold(fold);
  showContents();
  updateLinks();
  drawPending();
}

/** @param {HTMLElement} near The link opens at its section. @param {"pushState" | "replaceState"} how */
function writeAddress(near, how) {
  absentSetup = "";
  const hash = addressOf(near.closest("section")?.id ?? "");
  // A viewer that shows the page in a sandbox may forbid this. The page must still work there.
  try {
    history[how](null, "", hash);
  } catch {}
}

/**
 * Makes a change, as one step of the browser's history. The control that was used keeps the focus, and its place on
 * the screen.
 * @param {() => void} change @param {string[] | undefined} ids The sections that it concerns, if not all.
 */
function changeView(change, ids = undefined) {
  const control = /** @type {HTMLElement} */ (document.activeElement);
  const [place, section, top] = [placeOf(control), control.closest("section"), control.getBoundingClientRect().top];
  change();
  writeAddress(control, "pushState");
  showPage(ids);
  const successor = allOf("[data-name]:is(button, select)").find((one) => placeOf(one) === place);
  (successor ?? section)?.focus({ preventScroll: true });
  if (successor) scrollBy(0, successor.getBoundingClientRect().top - top);
  else if (!ids) section?.scrollIntoView();
}

function followAddress() {
  const before = root.dataset.theme && addressOf("") + absentSetup;
  const { section, absent } = readAddress();
  absentSetup = absent;
  if (addressOf("") + absentSetup !== before) showPage();
  if (!Object.hasOwn(sections, section) || absentSetup) return;
  byId(section).scrollIntoView();
  byId(section).focus({ preventScroll: true });
}

/**
 * Paper is white and has a width of its own, and a canvas follows neither by itself.
 * @param {boolean} printing
 */
function setPrinting(printing) {
  if (isPrinting() === printing) return;
  root.classList.toggle("printing", printing);
  showPage();
  if (printing) allOf("details:is([data-name=terms], [data-name=warnings], [data-name=more])").forEach(unfold);
}

/** @param {boolean} isDarkNow */
function setTheme(isDarkNow) {
  dark = isDarkNow;
  showPage();
}

for (const section of allOf("section")) section.tabIndex = -1;
addEventListener("hashchange", followAddress);
// A link to the address that the page already has changes nothing, so the browser would not scroll.
addEventListener("click", ({ target }) => {
  if (/** @type {Element} */ (target).closest("a[data-section]")?.getAttribute("href") === location.hash)
    followAddress();
});
addEventListener(
  "toggle",
  ({ target }) => {
    const fold = /** @type {HTMLDetailsElement} */ (target);
    const place = placeOf(fold);
    const changed = fold.dataset.name && fold.isConnected && fold.open !== view.open.has(place);
    if (!changed || isPrinting()) return;
    if (!view.open.delete(place)) view.open.add(place);
    writeAddress(fold, "replaceState");
    updateLinks();
  },
  { capture: true },
);
// The media query changes several times within one printing, and drawing again there would upset the count of pages.
let inPrintJob = false;
addEventListener("beforeprint", () => setPrinting((inPrintJob = true)));
addEventListener("afterprint", () => setPrinting((inPrintJob = false)));
matchMedia("print").addEventListener("change", ({ matches }) => inPrintJob || setPrinting(matches));
prefersDark.addEventListener("change", () => isPrinting() || setTheme(prefersDark.matches));
byId("theme").addEventListener("click", () => setTheme(!dark));
// Chart.js follows the window by itself, and the heat map does not. A phone changes its height as it scrolls.
let pageWidth = innerWidth;
addEventListener("resize", () => {
  if (pageWidth !== innerWidth && !isPrinting()) showPage(["cores", "links"]);
  pageWidth = innerWidth;
});
followAddress();
