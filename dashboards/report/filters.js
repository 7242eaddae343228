// Which contenders are shown, and the controls that hide them.

/** Contenders are charted apart by reach: their figures lie far apart, and one chart would hold too many lines. */
const reaches = ["Within a host", "Over a network", "With a device", "Imported", "Own programs"];

/** @param {Entrant} one */
function reachOf(one) {
  if (one.name) return reaches[4];
  if (one.locality === "thread" || one.locality === "process") return reaches[0];
  return one.locality === "host" ? reaches[1] : one.locality === "device" ? reaches[2] : reaches[3];
}

const reachesHere = () => reaches.filter((reach) => view.setup?.cases.some((one) => reachOf(one) === reach));

/**
 * A reach that was chosen in another set-up, and that this one lacks, hides nothing.
 * @param {Entrant} one
 */
const isInReach = (one) => !view.reach || reachOf(one) === view.reach || !reachesHere().includes(view.reach);

/**
 * Imported figures are hidden apart from measured ones of the same name.
 * @param {Entrant} one
 */
const filterName = (one) => (one.imported ? `${one.via} (imported)` : one.via);

/** @param {Entrant} one */
const isShown = (one) => (view.only.size > 0 ? view.only.has(filterName(one)) : !view.hidden.has(filterName(one)));

/** @param {() => void} change */
const changeFilters = (change) =>
  changeView(change, [
    "deadlines",
    "timeline",
    "benchmarks",
    "latency",
    "throughput",
    "suites",
    "tails",
    "jitter",
    "overhead",
    "trends",
  ]);

/** @param {string[]} only If empty, all are shown. */
const showOnly = (only) => changeFilters(() => Object.assign(view, { only: new Set(only), hidden: new Set() }));

/** @param {string} selector */
const showAllButton = (selector) =>
  button(selector, "Show all", () =>
    changeFilters(() => Object.assign(view, { reach: "", only: new Set(), hidden: new Set() })),
  );

/**
 * Hides or shows a contender everywhere; with Shift, shows it alone.
 * @param {string} selector @param {Entrant} one @param {Child} content
 */
function contenderToggle(selector, one, content) {
  const name = filterName(one);
  const toggle = button(one.imported ? `${selector}.imported` : selector, content, (event) => {
    if (event.shiftKey) return showOnly([name]);
    const names = view.only.size > 0 ? view.only : view.hidden;
    changeFilters(() => names.delete(name) || names.add(name));
  });
  return withAttributes(named(name, toggle), { "aria-pressed": String(isShown(one)) });
}

function filterBar() {
  const rank = (/** @type {Entrant} */ one) => (one.imported ? 2 : one.via.startsWith("hetcomm/") ? 0 : 1);
  const entrants = groupsOf(view.setup?.cases ?? [], filterName)
    .map((own) => own[0])
    .sort((a, b) => rank(a) - rank(b) || a.via.localeCompare(b.via));
  if (entrants.length === 0 || (entrants.length === 1 && view.setup?.programs)) return [];
  const chips = entrants.map((one) => contenderToggle("chip", one, contenderTag(filterName(one), lookOf(one))));
  const names = distinct([...entrants.map(filterName), ...view.only]);
  const alone = view.only.size === 1 ? names.findIndex((name) => view.only.has(name)) : -1;
  const onlyMenu = menu("Only", ["–", ...names], alone + 1, (index) => showOnly(index > 0 ? [names[index - 1]] : []));
  const options = ["All", ...reachesHere()];
  const reachMenu = menu("Reach", options, Math.max(0, options.indexOf(view.reach)), (index) =>
    changeFilters(() => (view.reach = index > 0 ? options[index] : "")),
  );
  return [
    make("div.chips", chips, showAllButton("chip.link")),
    make("div.controls", options.length > 2 && reachMenu, onlyMenu),
  ];
}
