// A chart and its legend.

/**
 * What is to be drawn once its canvas is in the page and has a size.
 * @type {(() => void)[]}
 */
const pendingDrawings = [];

const isPrinting = () => document.documentElement.classList.contains("printing");

/** Paper is finer than the screen that the page was opened on. */
const pixelRatio = () => (isPrinting() ? 3 : devicePixelRatio);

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
function datasetOptions({ label, look, points, stepped, unjoined }, plot) {
  const isDense = stepped || (points.length > 40 && !unjoined);
  const radius =
    (plot.rows ? 4.5 : isDense ? 0.3 : points.length > 10 ? 2.2 : 3.2) +
    (look.marker === "circle" ? 0 : 0.5) +
    (look.hollow ? 1 : 0);
  return {
    label,
    data: points,
    showLine: !plot.rows && !unjoined,
    stepped: stepped && "after",
    clip: 12,
    borderColor: look.colour,
    backgroundColor: look.colour,
    borderWidth: points.length > 25 ? 1.4 : 2,
    borderDash: look.dash,
    pointStyle: look.marker,
    pointRadius: look.marker === "line" && !plot.rows && points.length > 1 ? 0 : radius,
    pointRotation: look.marker === "line" && plot.rows ? 90 : 0,
    pointBorderWidth: isDense ? 0 : 1.5,
    pointBackgroundColor: points.map((point) => (look.hollow || point.hollow ? themeColour("card") : look.colour)),
  };
}

/** @param {HTMLCanvasElement} canvas @param {Plot} plot @param {object} options */
function drawChart(canvas, plot, options) {
  Object.assign(Chart.defaults.font, { family: pageFont(), size: 11.5 });
  return new Chart(canvas, {
    type: "scatter",
    data: { datasets: plot.series.map((series) => datasetOptions(series, plot)) },
    plugins: [annotations(plot)],
    options: {
      animation: false,
      parsing: false,
      maintainAspectRatio: false,
      events: [],
      scales: { x: scaleOptions(plot.x, false), y: scaleOptions(plot.y, Boolean(plot.rows)) },
      plugins: { legend: { display: false }, tooltip: { enabled: false } },
      ...options,
    },
  });
}

/**
 * All that is known of one point, and below it every contender's figure at the same place, as they lie in the chart.
 * @param {Plot} plot @param {Series} own @param {Point} point
 */
function pointTip(plot, own, point) {
  const column = plot.series
    .flatMap((series) => series.points.filter(({ x }) => x === point.x && !plot.rows).map(({ y }) => ({ series, y })))
    .sort((a, b) => b.y - a.y);
  const rows = column.map(({ series, y }) =>
    make(series === own ? "div.own" : "div", contenderTag(series.label, series.look), make("span", plot.y.format(y))),
  );
  const lines = point.tip.filter(Boolean).map((line) => make("p", line));
  return [make("b", own.label), lines, rows.length > 1 && make("div.rivals", rows)];
}

/**
 * A toggle for each line, and for each contender that is hidden. A chart of rows names its own on its axis.
 * @param {Plot} plot @param {Entrant[]} all
 */
function legendOf(plot, all) {
  const entries = groupsOf(all, filterName).map(([one]) => {
    const lines = plot.series.filter(
      (series) => filterName(series.entrant) === filterName(one) && !plot.rows && !series.unjoined,
    );
    const labels = isShown(one) ? lines : [{ label: entrantName(one), look: lookOf(one) }];
    return labels.map(({ label, look }) => contenderToggle("entry", one, contenderTag(label, look, true)));
  });
  return make("div.legend", entries);
}

/**
 * @param {string} description For those who cannot see it. @param {Plot} plot
 * @param {Entrant[]} all Those shown and those hidden. @param {string} note @returns {Picture}
 */
function chartPicture(description, plot, all, note = "") {
  const canvas = pictureCanvas(description);
  const frame = make("div.plot", canvas);
  const hasIntervals = !plot.ranges && plot.series.some(({ points }) => points.some((point) => point.interval));
  const rowsHeight = plot.rows ? plot.y.ticks.length * 25 + 56 : 0;
  frame.style.height = `${rowsHeight || (isPrinting() ? 250 : 300)}px`;
  pendingDrawings.push(() => {
    const chart = drawChart(canvas, plot, { devicePixelRatio: pixelRatio() });
    addTips(canvas, () =>
      plot.series.flatMap((series, index) =>
        series.points.map((point, at) => {
          const { x, y } = chart.getDatasetMeta(index).data[at];
          return { x, y, series: index, tip: () => pointTip(plot, series, point) };
        }),
      ),
    );
  });
  return {
    content: [frame, legendOf(plot, all), note && make("div.legend", note)],
    note: [note, hasIntervals && "Shading is the 95% interval."].filter(Boolean).join(" "),
    series: groupsOf(plot.series, ({ label }) => label).map(([series]) => series),
    // The chart is freed when the page is next drawn.
    paint(width, height, devicePixelRatio) {
      const size = { width, height: Math.max(height, rowsHeight * 0.8) };
      const image = Object.assign(document.createElement("canvas"), size);
      drawChart(image, plot, { responsive: false, devicePixelRatio });
      return image;
    },
  };
}
