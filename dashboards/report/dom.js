// Elements. Text from a results file only ever becomes a text node or an attribute's value, never markup.

/**
 * @param {string} selector A tag and its classes, as in "p.muted.small".
 * @param {...Child} children
 */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, children);
}

/** @param {HTMLElement} element @param {Child} content */
function fill(element, content) {
  element.replaceChildren();
  const add = (/** @type {Child} */ child) =>
    Array.isArray(child) ? child.forEach(add) : child && element.append(child);
  add(content);
  return element;
}

/** @template {Element} E @param {E} element @param {Record<string, string | number>} attributes */
function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} name Of a colour in the style sheet. */
const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** @param {string} selector @param {Child} content @param {(event: MouseEvent) => void} action */
function button(selector, content, action) {
  const element = make(`button.${selector}`, content);
  element.addEventListener("click", action);
  return element;
}

/** @param {"good" | "doubt" | "bad" | "plain"} tone @param {string} text */
const pill = (tone, text) => make(`span.pill.${tone}`, text);

/** @param {string} label @param {string[]} options @param {number} chosen @param {(index: number) => void} action */
function menu(label, options, chosen, action) {
  const select = /** @type {HTMLSelectElement} */ (
    make(
      "select",
      options.map((text) => make("option", text)),
    )
  );
  select.name = label;
  select.selectedIndex = chosen;
  select.addEventListener("change", () => action(select.selectedIndex));
  return make("label", label, select);
}

/**
 * The top of a section.
 * @param {string} title @param {string} explanation @param {...Child} controls
 */
function lead(title, explanation, ...controls) {
  return make("div.lead", make("div", make("h2", title), make("p.muted", explanation)), make("div.controls", controls));
}

/**
 * Folded away, and built only when it is first opened.
 * @param {Child} summary @param {() => Child} content
 */
function folded(summary, content) {
  const details = make("details", make("summary", summary));
  details.addEventListener("toggle", () => details.append(make("div", content())), { once: true });
  return details;
}

/**
 * Leaves out a column that is empty throughout, and adds the rows past `first` on request.
 * @template Row @param {Row[]} rows @param {Column<Row>[]} allColumns
 */
function table(rows, allColumns, first = 100) {
  const columns = allColumns.filter((column) => rows.some((row) => column.cell(row)));
  const cell = (/** @type {string} */ tag, /** @type {Column<Row>} */ column, /** @type {Child} */ content) =>
    make(column.kind ? `${tag}.${column.kind}` : tag, content);
  const body = make("tbody");
  const more = button("link", "", () => extend(500));
  const extend = (/** @type {number} */ count) => {
    for (const row of rows.slice(body.children.length, body.children.length + count)) {
      body.append(
        make(
          "tr",
          columns.map((column) => cell("td", column, column.cell(row))),
        ),
      );
    }
    more.textContent = `Show more (${counted(rows.length - body.children.length, "row")} left)`;
    more.hidden = body.children.length === rows.length;
  };
  extend(first);
  const head = make(
    "thead",
    make(
      "tr",
      columns.map((column) => cell("th", column, column.title)),
    ),
  );
  return make("div", make("div.scroll", make("table", head, body)), more);
}

/** @template T @param {T[]} items */
const distinct = (items) => [...new Set(items)];

/**
 * In order of first appearance.
 * @template T @param {T[]} items @param {(item: T) => unknown} keyOf @returns {T[][]}
 */
function groupsOf(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}
