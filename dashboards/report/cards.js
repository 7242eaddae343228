// The card around a chart or a table: what it shows, where that was measured, its warnings, and ways to save it.

/** @param {Case[]} cases @param {(one: Case) => boolean} holds */
const viasWhere = (cases, holds) => listed(distinct(cases.filter(holds).map((one) => one.via)), 4);

/** @template Row @param {string} title @param {Sheet<Row>} sheet @param {string} origin */
const saveTableButton = (title, sheet, origin) => button("link", "Save CSV", () => saveTable(title, sheet, origin));

/** @template Row @param {FigureCard<Row>} card */
function figureCard({ subject, part, remark, picture, sheet, cases }) {
  const title = `${subject} · ${part}`;
  const origin = originOf(cases);
  const links = Math.max(1, ...cases.map((one) => one.links));
  const subtitle = (links > 1 ? `Middle of ${counted(links, "link")} · ` : "") + remark;
  const emulated = viasWhere(cases, (one) => one.emulated);
  const notice = emulated && `Emulated, so no guide to real hardware: ${emulated}`;
  const warnings = distinct(cases.flatMap((one) => one.warnings)).map(
    (text) => `${capitalised(text)} (${viasWhere(cases, (one) => one.warnings.includes(text))})`,
  );
  const timed = distinct(cases.map((one) => one.spans).filter(Boolean)).join("; or ");
  const key = [timed && `Timed: ${timed}.`, picture.note].filter(Boolean).join(" ");
  const footnotes = [key, origin, notice, ...warnings.map((text) => `Warning: ${text}`)].filter(Boolean);
  const items = () => warnings.map((text) => make("li", text));
  const warningsFold = folded([counted(warnings.length, "warning"), make("span.flag", "!")], () => make("ul", items()));
  const card = make(
    "figure.card",
    make("figcaption", make("h3", title), make("span.muted.small", subtitle)),
    originLine(origin),
    notice && make("p.notice.doubt", notice),
    picture.content,
    make(
      "div.behind",
      named(
        "table",
        folded("Table", () => table(sheet)),
      ),
      warnings.length > 0 && named("warnings", warningsFold),
      make(
        "div.saving",
        button("link", "Save image", () => saveImage(title, subtitle, picture, footnotes)),
        saveTableButton(title, sheet, origin),
      ),
    ),
  );
  return named(part, card);
}

/** @template Row @param {string} title @param {Sheet<Row>} sheet Of the chosen set-up. */
function tableCard(title, sheet, first = 8) {
  const origin = originOf([]);
  const saving = make("div.behind", make("div.saving", saveTableButton(title, sheet, origin)));
  return named(title, make("div.card.sheet", make("h3", title), originLine(origin), table(sheet, first), saving));
}

const allHiddenNotice = () => make("p.card.muted", "The filters hide everything here. ", showAllButton("link"));

/**
 * A card for each reach and unit that the filters leave. A floor is no contender, so it gets no card of its own
 * while there are others. `card` is also given those that the filters hide, for its legend.
 * @template {Entrant} T @param {T[]} items @param {(part: string, shown: T[], all: T[]) => Child} card
 */
function cardsByReach(items, card) {
  const groups = groupsOf(items, (one) => [reachOf(one), unitOf(one.metric)])
    .map((all) => ({ all, shown: all.filter((one) => isShown(one) && isInReach(one)) }))
    .filter(({ shown }) => shown.length > 0)
    .sort((a, b) => reaches.indexOf(reachOf(a.all[0])) - reaches.indexOf(reachOf(b.all[0])));
  if (groups.length === 0) return allHiddenNotice();
  const contested = groups.filter(({ shown }) => !shown.every(isFloor));
  const partOf = (/** @type {T[]} */ group) =>
    reachOf(group[0]) +
    (group.some((one) => one.locality === "host" && !one.imported) && !view.setup?.remote ? ", on loopback" : "");
  return make(
    "div.cards",
    (contested.length > 0 ? contested : groups).map(({ shown, all }) => card(partOf(all), shown, all)),
  );
}
