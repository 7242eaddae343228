// The data, and what the reader has chosen to see of it.

/** @type {ReportData} */
const report = JSON.parse(byId("report").textContent ?? "");

const view = {
  setup: /** @type {Setup | undefined} */ (report.setups[0]),
  /** The title of a reach, or empty for all. */
  reach: "",
  hidden: /** @type {Set<string>} */ (new Set()),
  /** What each section's menus were last set to. */
  choices: /** @type {Map<string, string>} */ (new Map()),
};

/** Contenders are charted apart by reach: their figures lie far apart, and one chart would hold too many lines. */
const reaches = ["Within a host", "Over a network", "With a device", "Imported"];

/** @param {Entrant} one */
function reachOf(one) {
  if (one.locality === "thread" || one.locality === "process") return reaches[0];
  return one.locality === "host" ? reaches[1] : one.locality === "device" ? reaches[2] : reaches[3];
}

/** @template {Entrant} T @param {T[]} items */
const filtered = (items) => items.filter((one) => !view.hidden.has(one.via) && [reachOf(one), ""].includes(view.reach));

/**
 * A card for each reach and unit that the filters leave. A floor is no contender, so it gets no card of its own
 * while there are others.
 * @template {Entrant} T @param {T[]} items @param {(title: string, items: T[]) => Child} card
 */
function cardsByReach(items, card) {
  const groups = groupsOf(filtered(items), (one) => [reachOf(one), unitOf(one.metric)]);
  if (groups.length === 0) return make("p.card.muted", "The filters hide everything here.");
  groups.sort((a, b) => reaches.indexOf(reachOf(a[0])) - reaches.indexOf(reachOf(b[0])));
  const contested = groups.filter((group) => !group.every(isFloor));
  const title = (/** @type {T[]} */ group) =>
    reachOf(group[0]) +
    (group.some((one) => one.locality === "host" && !one.imported) && !view.setup?.remote ? ", on loopback" : "");
  return make(
    "div.cards",
    (contested.length > 0 ? contested : groups).map((group) => card(title(group), group)),
  );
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
  let chosen = names.indexOf(view.choices.get(`${section} ${label}`) ?? "");
  if (chosen < 0)
    chosen = Math.max(
      0,
      groups.findIndex((group) => group.some(preferred)),
    );
  const choose = (/** @type {number} */ index) => {
    view.choices.set(`${section} ${label}`, names[index]);
    showSections([section]);
    /** @type {HTMLElement | null} */ (byId(section).querySelector(`select[name="${label}"]`))?.focus();
  };
  return [groups[chosen], menu(label, names, chosen, choose)];
}

/** @param {Setup} setup */
function setupFacts(setup) {
  return [
    setup.host,
    setup.cpus && `CPUs ${setup.cpus}`,
    `${setup.memory} memory`,
    setup.wait === "unknown" ? "" : `${setup.wait} waiting`,
    setup.touch ? "payloads touched" : "payloads untouched",
  ];
}

function filterBar() {
  const cases = view.setup?.cases ?? [];
  if (cases.length === 0) return [];
  const vias = distinct(cases.map((one) => one.via)).sort(
    (a, b) => +!a.startsWith("hetcomm/") - +!b.startsWith("hetcomm/") || a.localeCompare(b),
  );
  const update = () => {
    chips.forEach((chip, at) => chip.setAttribute("aria-pressed", String(!view.hidden.has(vias[at]))));
    showSections(filteredSections);
  };
  const chips = vias.map((via) => {
    const chip = button("chip", contenderTag(via, lookOf({ via })), (event) => {
      if (event.shiftKey) view.hidden = new Set(vias.filter((other) => other !== via));
      else if (!view.hidden.delete(via)) view.hidden.add(via);
      update();
    });
    return withAttributes(chip, {
      "aria-pressed": String(!view.hidden.has(via)),
      title: "Click to hide or show. Shift-click to show it alone.",
    });
  });
  const showAll = button("chip.link", "Show all", () => {
    view.hidden.clear();
    update();
  });
  const options = ["All", ...reaches.filter((reach) => cases.some((one) => reachOf(one) === reach))];
  const reachMenu = menu("Reach", options, Math.max(0, options.indexOf(view.reach)), (index) => {
    view.reach = index > 0 ? options[index] : "";
    update();
  });
  return [make("div.chips", chips, showAll), options.length > 2 && make("div.controls", reachMenu)];
}
