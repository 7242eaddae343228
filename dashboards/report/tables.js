// Tables. A figure in a cell keeps its full value and its unit, for when the table is saved.

/** @param {string} text @param {number} value @param {string} unit */
const dataTag = (text, value, unit) => withAttributes(make("data", text), { value, "data-unit": unit });

/** @param {string} metric @param {number} value */
const figureTag = (metric, value) => dataTag(formatFigure(metric, value), value, baseUnit(metric));

/** @param {number} ratio */
const changeTag = (ratio) => dataTag(formatChange(ratio), Number((ratio * 100 - 100).toPrecision(6)), "%");

/**
 * @param {Interval | undefined} interval
 * @param {(end: number) => HTMLElement} tagOf @param {string | undefined} text If not the two ends, joined.
 */
function intervalTag(interval, tagOf, text = undefined) {
  if (!interval) return undefined;
  const [low, high] = interval.map(tagOf);
  return withAttributes(fill(low, text ?? `${low.textContent} to ${high.textContent}`), {
    "data-high": high.getAttribute("value") ?? "",
  });
}

/** @param {string} metric @param {Interval | undefined} interval */
const figureIntervalTag = (metric, interval) =>
  intervalTag(interval, (end) => figureTag(metric, end), formatInterval(metric, interval));

/** @template Row @param {Sheet<Row>} sheet */
const filledColumns = ({ rows, columns }) => columns.filter((column) => rows.some((row) => column.cell(row)));

/**
 * Leaves out a column that is empty throughout, and adds the rows past `first` on request. The column that names a
 * row stays in view while the others scroll.
 * @template Row @param {Sheet<Row>} sheet
 */
function table(sheet, first = 100) {
  const { rows } = sheet;
  const columns = filledColumns(sheet);
  const names = columns.find((column) => column.title === "Contender") ?? columns[0];
  const cell = (/** @type {string} */ tag, /** @type {Column<Row>} */ column, /** @type {Child} */ content) =>
    make([tag, column.kind, column === names && "name"].filter(Boolean).join("."), content);
  const body = make("tbody");
  const more = button("link", "", () => extend(500));
  const extend = (/** @type {number} */ count) => {
    for (const row of rows.slice(body.children.length, body.children.length + count)) {
      const cells = columns.map((column) => cell("td", column, column.cell(row)));
      body.append(make("tr", cells));
    }
    more.textContent = `Show more (${counted(rows.length - body.children.length, "row")} left)`;
    more.hidden = body.children.length === rows.length;
  };
  extend(first);
  const headings = columns.map((column) => cell("th", column, column.title));
  const scroller = make("div.scroll", make("table", make("thead", make("tr", headings)), body));
  return make("div", rows.length > 0 && withAttributes(scroller, { tabindex: 0 }), more);
}
