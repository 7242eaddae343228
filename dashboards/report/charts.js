// A chart on its card, with its legend and the table behind it.

/**
 * What is to be drawn once its canvas is in the page and has a size.
 * @type {(() => void)[]}
 */
const pendingDrawings = [];

/** Draws what is new, and frees the charts that have left the page. */
function drawPending() {
  for (const chart of Object.values(Chart.instances)) {
    if (!chart.canvas.isConnected) chart.destroy();
  }
  for (const draw of pendingDrawings.splice(0)) draw();
}

/** @param {CanvasRenderingContext2D} pen @param {number[][]} corners */
function trace(pen, corners) {
  pen.beginPath();
  for (const [x, y] of corners) pen.lineTo(x, y);
}

/**
 * A plugin for what Chart.js lacks: intervals, the line of reference, and rings around points.
 * @param {Plot} plot
 */
function annotations(plot) {
  const pixel = (/** @type {any} */ chart, /** @type {number} */ x, /** @type {number} */ y) => [
    chart.scales.x.getPixelForValue(x),
    chart.scales.y.getPixelForValue(y),
  ];
  return {
    id: "annotations",
    beforeDatasetsDraw(/** @type {any} */ chart) {
      const pen = chart.ctx;
      pen.save();
      for (const { look, points } of plot.series) {
        const ends = points.flatMap(({ x, y, interval }) =>
          interval ? [interval.map((end) => (plot.rows ? pixel(chart, end, y) : pixel(chart, x, end)))] : [],
        );
        if (plot.rows || ends.length === 1) {
          Object.assign(pen, { strokeStyle: `${look.colour}66`, lineWidth: 5, lineCap: "round" });
          for (const pair of ends) {
            trace(pen, pair);
            pen.stroke();
          }
        } else {
          pen.fillStyle = `${look.colour}26`;
          trace(pen, [...ends.map((pair) => pair[0]), ...ends.map((pair) => pair[1]).reverse()]);
          pen.fill();
        }
      }
      if (plot.reference !== undefined) {
        const { left, right, top, bottom } = chart.chartArea;
        const [x, y] = pixel(chart, plot.reference, plot.reference);
        Object.assign(pen, { strokeStyle: themeColour("muted"), lineWidth: 1 });
        trace(
          pen,
          plot.rows
            ? [
                [x, top],
                [x, bottom],
              ]
            : [
                [left, y],
                [right, y],
              ],
        );
        pen.stroke();
      }
      pen.restore();
    },
    afterDatasetsDraw(/** @type {any} */ chart) {
      const pen = chart.ctx;
      pen.save();
      Object.assign(pen, { strokeStyle: themeColour("bad"), lineWidth: 2 });
      for (const point of plot.series.flatMap((series) => series.points.filter((one) => one.ringed))) {
        pen.beginPath();
        pen.arc(...pixel(chart, point.x, point.y), 9, 0, 2 * Math.PI);
        pen.stroke();
      }
      pen.restore();
    },
  };
}

/** @param {Axis} axis @param {boolean} ofRows */
function scaleOptions(axis, ofRows) {
  return {
    type: axis.log ? "logarithmic" : "linear",
    min: axis.min,
    max: axis.max,
    reverse: ofRows,
    afterBuildTicks: (/** @type {any} */ scale) => (scale.ticks = axis.ticks.map((value) => ({ value }))),
    ticks: {
      callback: axis.format,
      color: themeColour(ofRows ? "ink" : "muted"),
      maxRotation: 0,
      autoSkip: !ofRows,
      autoSkipPadding: 10,
      padding: 7,
    },
    grid: { color: themeColour("grid"), drawBorder: false, drawTicks: false },
    title: { display: Boolean(axis.title), text: axis.title, color: themeColour("muted"), padding: 0 },
  };
}

/** @param {Series} series @param {Plot} plot */
function datasetOptions({ label, look, points }, plot) {
  const radius =
    (plot.rows ? 4.5 : points.length > 40 ? 0.3 : points.length > 10 ? 2.2 : 3.2) +
    (look.marker === "circle" ? 0 : 0.5);
  return {
    label,
    data: points,
    showLine: !plot.rows,
    clip: 12,
    borderColor: look.colour,
    backgroundColor: look.colour,
    borderWidth: points.length > 25 ? 1.4 : 2,
    borderDash: look.dash,
    pointStyle: look.marker,
    pointRadius: look.marker === "line" && !plot.rows && points.length > 1 ? 0 : radius,
    pointRotation: look.marker === "line" && plot.rows ? 90 : 0,
    pointHoverRadius: radius + 2.5,
    pointBorderWidth: points.length > 40 ? 0 : 1.5,
    pointBackgroundColor: points.map((point) => (look.hollow || point.hollow ? themeColour("card") : look.colour)),
  };
}

/** @param {HTMLElement} canvas @param {Plot} plot */
function drawChart(canvas, plot) {
  Object.assign(Chart.defaults.font, { family: getComputedStyle(document.body).fontFamily, size: 11.5 });
  new Chart(canvas, {
    type: "scatter",
    data: { datasets: plot.series.map((series) => datasetOptions(series, plot)) },
    plugins: [annotations(plot)],
    options: {
      animation: false,
      parsing: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false, axis: plot.rows ? "y" : "xy" },
      scales: { x: scaleOptions(plot.x, false), y: scaleOptions(plot.y, Boolean(plot.rows)) },
      plugins: {
        legend: { display: false },
        tooltip: {
          backgroundColor: themeColour("ink"),
          titleColor: themeColour("card"),
          bodyColor: themeColour("card"),
          displayColors: false,
          padding: 9,
          filter: (/** @type {unknown} */ _, /** @type {number} */ index) => index === 0,
          callbacks: {
            title: (/** @type {any[]} */ items) => items[0]?.dataset.label,
            label: (/** @type {any} */ item) =>
              item.raw.tip.flatMap((/** @type {string} */ line) => line.match(/\S.{0,44}(?=\s|$)/g) ?? []),
          },
        },
      },
    },
  });
}

/**
 * @param {string} title @param {string} remark @param {Child} picture
 * @param {() => Child} figures The table behind it.
 * @param {Case[]} cases Those shown, whose warnings go with it.
 */
function figureCard(title, remark, picture, figures, cases) {
  const warnings = distinct(cases.flatMap((one) => one.warnings));
  const viasWhere = (/** @type {(one: Case) => boolean} */ holds) =>
    listed(distinct(cases.filter(holds).map((one) => one.via)), 4);
  const emulated = viasWhere((one) => one.emulated);
  const links = distinct(cases.map((one) => one.links)).filter((count) => count > 1);
  const explain = (/** @type {string} */ text) =>
    make("li", capitalised(text), make("span.muted", ` (${viasWhere((one) => one.warnings.includes(text))})`));
  return make(
    "figure.card",
    make(
      "figcaption",
      make("h3", title),
      make("span.muted.small", links.length > 0 && `Middle of ${counted(Math.max(...links), "link")} · `, remark),
    ),
    emulated && make("p.notice.doubt", `Emulated, so no guide to real hardware: ${emulated}`),
    picture,
    make(
      "div.behind",
      folded("Table", figures),
      warnings.length > 0 &&
        folded([counted(warnings.length, "warning"), make("span.flag", "!")], () => make("ul", warnings.map(explain))),
    ),
  );
}

/** @param {string} description For those who cannot see it. @param {Plot} plot */
function chartPicture(description, plot) {
  const canvas = withAttributes(make("canvas"), { role: "img", "aria-label": `${description}. Its table follows.` });
  const frame = make("div.plot", canvas);
  frame.style.height = `${plot.rows ? plot.y.ticks.length * 25 + 56 : 300}px`;
  pendingDrawings.push(() => drawChart(canvas, plot));
  return [
    frame,
    make("div.legend", !plot.rows && plot.series.map((series) => contenderTag(series.label, series.look, true))),
  ];
}
