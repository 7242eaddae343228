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

const pageFont = () => getComputedStyle(document.body).fontFamily;

const penOf = (/** @type {HTMLCanvasElement} */ canvas) =>
  /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

/** @param {string} selector @param {Child} content @param {(event: MouseEvent) => void} action */
function button(selector, content, action) {
  const element = make(`button.${selector}`, content);
  element.addEventListener("click", action);
  return named(element.textContent ?? "", element);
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
  return make("label", label, named(label, select));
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

/** Opens it at once, where the browser's own event would come too late for measuring or printing. */
function unfold(/** @type {HTMLElement} */ details) {
  details.toggleAttribute("open", true);
  details.dispatchEvent(new Event("toggle"));
}

/**
 * A button that shows `lines` at the end of its table cell, where a tooltip would need a mouse.
 * @param {string} selector @param {Child} content @param {string} label @param {string[]} lines
 */
function hint(selector, content, label, lines) {
  const items = lines.map((line) => make("li", line));
  const list = make("ul.hint", items);
  const toggle = button(selector, content, () => {
    if (list.isConnected) list.remove();
    else toggle.closest("td")?.append(list);
    toggle.setAttribute("aria-expanded", String(list.isConnected));
  });
  return withAttributes(toggle, { "aria-expanded": "false", "aria-label": label, title: lines.join("\n") });
}

/**
 * Marks an element as the same one each time that the page is drawn.
 * @param {string} name @param {HTMLElement} element
 */
const named = (name, element) => withAttributes(element, { "data-name": name });

/**
 * Such as "latency/Within a host/table": the names of the element and of those around it.
 * @param {HTMLElement | null} element @returns {string}
 */
const placeOf = (element) =>
  element ? element.id || [placeOf(element.parentElement), element.dataset.name].filter(Boolean).join("/") : "";

/** @param {string} selector */
const allOf = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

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
