// The data, and what the reader has chosen to see of it. The page's address holds every choice, so a link shows the
// same view, as in #tails&setup=...&hide=ucx/shm&tails+Case=latency+8+B.

/** @type {ReportData} */
const report = JSON.parse(byId("report").textContent ?? "");

const view = {
  setup: /** @type {Setup | undefined} */ (undefined),
  /** The title of a reach, or empty for all. */
  reach: "",
  hidden: /** @type {Set<string>} */ (new Set()),
  /** Unless empty, every other contender is hidden, in any set-up. */
  only: /** @type {Set<string>} */ (new Set()),
  /** What each section's menus were last set to. */
  choices: /** @type {Map<string, string>} */ (new Map()),
  /** The places of the folds that are open. */
  open: /** @type {Set<string>} */ (new Set()),
};

/** @param {string} section Where the page opens, or empty for its top. */
function addressOf(section) {
  const each = (/** @type {string} */ key, /** @type {Set<string>} */ values) => [...values].map((one) => [key, one]);
  const pairs = [
    ["setup", view.setup ? setupId(view.setup) : ""],
    ["reach", view.reach],
    ...each("hide", view.hidden),
    ...each("only", view.only),
    ...view.choices,
    ...each("open", view.open),
  ];
  return `#${section}&${new URLSearchParams(pairs.filter(([, value]) => value))}`.replaceAll("%2F", "/");
}

/** Sets the view. Returns the section, and the set-up if this report has none such. */
function readAddress() {
  const [section, ...rest] = location.hash.slice(1).split("&");
  const pairs = new URLSearchParams(rest.join("&"));
  const setup = report.setups.find((one) => setupId(one) === pairs.get("setup"));
  Object.assign(view, {
    setup: setup ?? report.setups[0],
    reach: pairs.get("reach") ?? "",
    hidden: new Set(pairs.getAll("hide")),
    only: new Set(pairs.getAll("only")),
    choices: new Map([...pairs].filter(([key]) => key.includes(" "))),
    open: new Set(pairs.getAll("open")),
  });
  return { section, absent: setup ? "" : (pairs.get("setup") ?? "") };
}

/**
 * The group that the reader has picked from a section's menu, and that menu.
 * @template T @param {string} section @param {string} label @param {T[]} items At least one.
 * @param {(item: T) => string} nameOf @param {(item: T) => boolean} preferred Which to start with.
 * @returns {[T[], Child]}
 */
function picked(section, label, items, nameOf, preferred = () => true) {
  const groups = groupsOf(items, nameOf);
  const names = groups.map((group) => nameOf(group[0]));
  const asked = names.indexOf(view.choices.get(`${section} ${label}`) ?? "");
  const usual = groups.findIndex((group) => group.some(preferred));
  const chosen = asked >= 0 ? asked : Math.max(0, usual);
  return [groups[chosen], menu(label, names, chosen, (index) => choose(section, label, names[index]))];
}

/** @param {string} section @param {string} label @param {string} choice */
const choose = (section, label, choice) => changeView(() => view.choices.set(`${section} ${label}`, choice), [section]);

/**
 * A link to a part of the page. Its address is filled in as the view changes.
 * @param {string} section
 */
const sectionLink = (section, /** @type {Child} */ content) =>
  withAttributes(make("a", content), { "data-section": section });
