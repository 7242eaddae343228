// A table as CSV, and a chart as an image for a slide. Away from the page, each must still say what it shows.

/** @param {string} title @param {string} extension @param {Blob} content */
function save(title, extension, content) {
  const name = shortened(title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-"), 100).replace(/^-|[-…]+$/g, "");
  const href = URL.createObjectURL(content);
  withAttributes(make("a"), { href, download: `${name}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * A spreadsheet would run text that begins like a formula.
 * @param {string | number} value
 */
const csvField = (value) =>
  typeof value === "number" ? String(value) : `"${value.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;

/**
 * The columns that one of the page's becomes, each with its heading first. Figures become plain numbers.
 * @param {string} title @param {HTMLElement[]} cells @returns {(string | number)[][]}
 */
function csvColumns(title, cells) {
  const tags = cells.map((cell) => cell.querySelector("data"));
  const units = distinct(tags.flatMap((tag) => tag?.dataset.unit ?? []));
  const unit = units.length === 1 && units[0] ? ` (${units[0]})` : "";
  const values = tags.map((tag, at) => (tag ? Number(tag.value) : (cells[at].textContent ?? "")));
  const columns = tags.some((tag) => tag?.dataset.high)
    ? [
        [`${title}, from${unit}`, ...values],
        [`${title}, to${unit}`, ...tags.map((tag) => (tag ? Number(tag.dataset.high) : ""))],
      ]
    : [[title + unit, ...values]];
  return units.length > 1 ? [...columns, [`${title}, unit`, ...tags.map((tag) => tag?.dataset.unit ?? "")]] : columns;
}

/** @template Row @param {string} title @param {Sheet<Row>} sheet @param {string} origin */
function saveTable(title, sheet, origin) {
  const about = [
    { title: "Table", cell: () => title },
    { title: "Measured on", cell: () => origin },
  ];
  const columns = filledColumns({ ...sheet, columns: [...sheet.columns, ...about] }).flatMap((column) =>
    csvColumns(
      column.title,
      sheet.rows.map((row) => make("div", column.cell(row))),
    ),
  );
  const lines = columns[0].map((_, row) => `${columns.map((column) => csvField(column[row])).join()}\r\n`);
  // Excel takes a file for UTF-8 only if it has this mark.
  save(title, "csv", new Blob(["\ufeff", ...lines], { type: "text/csv" }));
}

/** In CSS pixels, of which the image has two for each. */
const slide = { width: 960, height: 540, margin: 28, scale: 2 };

/**
 * Sets pieces of text, some with a contender's marker, in lines from `top`. Returns how far down they reach.
 * @param {CanvasRenderingContext2D} pen @param {{label: string, look?: Look}[]} pieces
 * @param {number} top @param {number} size @param {string} colour
 */
function typeset(pen, pieces, top, size, colour) {
  pen.font = `${size > 16 ? 700 : 400} ${size}px ${pageFont()}`;
  pen.textBaseline = "middle";
  const room = slide.width - 2 * slide.margin;
  let x = Infinity;
  for (const { label, look } of pieces) {
    const indent = look ? 36 : 0;
    const width = indent + pen.measureText(label).width;
    if (x + width > room) [x, top] = [0, top + size * 1.5];
    const [left, middle] = [slide.margin + x, top - size * 0.75];
    if (look) drawSwatch(pen, look, left + 15, middle);
    pen.fillStyle = themeColour(colour);
    pen.fillText(label, left + indent, middle, room - indent);
    x += width + (look ? 16 : pen.measureText(" ").width);
  }
  return top;
}

/** @param {string} title @param {string} remark @param {Picture} picture @param {string[]} footnotes */
function saveImage(title, remark, { paint, series }, footnotes) {
  const words = (/** @type {string} */ text) => text.split(" ").map((label) => ({ label }));
  const head = (/** @type {CanvasRenderingContext2D} */ pen) =>
    typeset(pen, words(remark), typeset(pen, words(title), slide.margin - 8, 22, "ink"), 13, "muted") + 10;
  const foot = (/** @type {CanvasRenderingContext2D} */ pen, /** @type {number} */ top) =>
    footnotes.reduce(
      (below, text) => typeset(pen, words(text), below, 11, "muted"),
      typeset(pen, series, top + 8, 12.5, "ink") + 6,
    ) + 16;

  // The text is set once to learn how much height it leaves.
  const canvas = document.createElement("canvas");
  const pen = penOf(canvas);
  const [above, below] = [head(pen), foot(pen, 0)];
  const drawing = paint(slide.width - 2 * slide.margin, Math.max(260, slide.height - above - below), slide.scale);
  const [width, height] = [drawing.width / slide.scale, drawing.height / slide.scale];
  canvas.width = slide.width * slide.scale;
  canvas.height = Math.max(slide.height, Math.floor(above + height + below)) * slide.scale;
  pen.fillStyle = themeColour("card");
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(slide.scale, slide.scale);
  pen.drawImage(drawing, (slide.width - width) / 2, head(pen), width, height);
  foot(pen, above + height);
  canvas.toBlob((image) => image && save(title, "png", image));
}
