// A run over many hosts: every source against every target.

/** From the best figure to the worst. Only its lightness matters, so it reads the same with colour blindness. */
const heatRamp = () => (isDark() ? ["#1d3550", "#3d8fd0", "#e3f1fb"] : ["#e3f0f9", "#4a9bd1", "#08305a"]);

/** The scale spans at least this factor, so that links that are all alike look alike. */
const leastHeatRange = 1.5;

/** @typedef {{source: number, target: number, value: number | string, outlier: string, remark?: string}} Link */

/** @param {LinkMap} map @param {Link[]} links */
function heatScale(map, links) {
  let [low, high] = extentOf(links.flatMap(({ value }) => (typeof value === "number" && value > 0 ? [value] : [])));
  if (lowerIsBetter(map.metric)) high = Math.max(high, low * leastHeatRange);
  else low = Math.min(low, high / leastHeatRange);
  const [best, worst] = lowerIsBetter(map.metric) ? [low, high] : [high, low];
  const ramp = heatRamp();
  const badness = (/** @type {number} */ value) =>
    Math.min(1, Math.max(0, Math.log(value / best) / Math.log(worst / best) || 0));
  const colour = (/** @type {number} */ value) => {
    const place = badness(value) * 2;
    return place < 1 ? mixed(ramp[0], ramp[1], place) : mixed(ramp[1], ramp[2], place - 1);
  };
  return { best, worst, badness, colour };
}

/** @param {LinkMap} map @param {Link} link */
const linkFigure = (map, { value }) => (typeof value === "number" ? formatFigure(map.metric, value) : value);

/**
 * Returns where each link's cell is.
 * @param {HTMLCanvasElement} canvas @param {LinkMap} map @param {Link[]} links
 * @param {number} room The greatest width. @param {number} ratio Pixels to a CSS pixel. @returns {Spot[]}
 */
function drawHeatMap(canvas, map, links, room, ratio) {
  const badHosts = new Set(report.runs[map.run].outliers.filter((one) => !one.target).map((one) => one.source));
  const pen = penOf(canvas);
  const font = `11px ${pageFont()}`;
  const names = map.hosts.map((host) => shortened(host, 16));
  pen.font = font;
  const margin = Math.ceil(Math.max(...names.map((name) => pen.measureText(name).width))) + 16;
  const cell = Math.min(64, (room - 2 - margin) / names.length);
  const side = margin + cell * names.length + 2;
  canvas.width = canvas.height = side * ratio;
  canvas.style.width = `${side}px`;
  pen.scale(ratio, ratio);
  Object.assign(pen, {
    font,
    textBaseline: "middle",
    textAlign: "center",
    lineWidth: 2,
    strokeStyle: themeColour(map.symmetric ? "good" : "bad"),
  });

  const scale = heatScale(map, links);
  const inner = Math.max(2, cell - (cell > 7 ? 1 : 0));
  const [ink, card, wash] = ["ink", "card", "bad-wash"].map(themeColour);
  const corner = (/** @type {Link} */ link) => [margin + link.target * cell, margin + link.source * cell];
  for (const link of links) {
    const [x, y] = corner(link);
    const { value } = link;
    pen.fillStyle = typeof value === "number" ? scale.colour(value) : wash;
    pen.fillRect(x, y, inner, inner);
    pen.fillStyle = typeof value === "number" && scale.badness(value) > 0.55 ? card : ink;
    if (typeof value !== "number") pen.fillText("×", x + inner / 2, y + inner / 2, inner);
    else if (cell > 36) pen.fillText(linkFigure(map, link), x + inner / 2, y + inner / 2, inner - 6);
  }
  for (const [x, y] of links.filter((link) => link.outlier).map(corner))
    pen.strokeRect(x - 0.5, y - 0.5, inner + 1, inner + 1);

  // Where names would overlap, only some are written: always those of the outliers.
  const step = Math.ceil(12 / cell);
  const bad = map.hosts.flatMap((host, place) => (badHosts.has(host) ? [place] : []));
  names.forEach((name, place) => {
    if (!bad.includes(place) && (place % step !== 0 || bad.some((other) => Math.abs(other - place) < step))) return;
    const middle = margin + (place + 0.5) * cell;
    Object.assign(pen, { textAlign: "right", fillStyle: themeColour(bad.includes(place) ? "bad" : "muted") });
    pen.font = bad.includes(place) ? `bold ${font}` : font;
    pen.fillText(name, margin - 6, middle);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.textAlign = "left";
    pen.fillText(name, 6 - margin, middle);
    pen.restore();
  });

  return links.map((link) => {
    const [x, y] = corner(link).map((place) => place + inner / 2);
    const title = `${map.hosts[link.source]} ${map.symmetric ? "↔" : "→"} ${map.hosts[link.target]}`;
    const lines = [linkFigure(map, link), link.remark, link.outlier];
    const tip = () => [make("b", title), lines.map((line) => line && make("p", line))];
    return { x, y, series: link.source, tip };
  });
}

/** @param {LinkMap} map @param {Link[]} links @param {string} description @param {string} note @returns {Picture} */
function heatPicture(map, links, description, note) {
  const canvas = pictureCanvas(description);
  const frame = make("div.heat", canvas);
  pendingDrawings.push(() => {
    const room = Math.min(frame.parentElement?.clientWidth ?? 0, 960) - 38;
    const spots = drawHeatMap(canvas, map, links, room, pixelRatio());
    addTips(canvas, () => spots);
  });
  const { best, worst, colour } = heatScale(map, links);
  const steps = Number.isFinite(best * worst) ? [0, 0.25, 0.5, 0.75, 1].map((at) => best * (worst / best) ** at) : [];
  const series = steps.map((value) => ({
    label: formatFigure(map.metric, value),
    look: { colour: colour(value), marker: "block", dash: [], hollow: false },
  }));
  const key = series.map(({ label, look }) => contenderTag(label, look, true));
  return {
    content: [frame, make("div.legend", key, make("span", note))],
    note,
    series,
    paint(width, height, ratio) {
      const image = document.createElement("canvas");
      drawHeatMap(image, map, links, Math.min(width, Math.max(height, map.hosts.length * 12)), ratio);
      return image;
    },
  };
}

/** @type {Column<Run["outliers"][0]>[]} */
const outlierColumns = [
  {
    title: "Outlier",
    cell: (one) => [pill("bad", one.target ? "link" : "host"), " ", one.source, one.target && ` → ${one.target}`],
  },
  { title: "Why", kind: "prose", cell: (one) => one.reason },
];

/** @param {Setup} setup */
function linksSection(setup) {
  if (setup.maps.length === 0) return [];
  const [maps, caseMenu] = picked("links", "Case", setup.maps, subjectName);
  const [[map], viaMenu] = picked("links", "Contender", maps, entrantName);
  const { outliers } = report.runs[map.run];
  const reasons = new Map(
    outliers.map((one) => [JSON.stringify([one.source, one.target]), one.reason || "An outlier"]),
  );
  const links = map.links.map(([source, target, value]) => ({
    source,
    target,
    value,
    outlier: reasons.get(JSON.stringify([map.hosts[source], map.hosts[target]])) ?? "",
  }));
  const scale = heatScale(map, links);
  const badness = (/** @type {Link} */ { value }) => (typeof value === "number" ? scale.badness(value) : 2);
  links.sort((a, b) => badness(b) - badness(a));

  /** @type {Column<Link>[]} */
  const columns = [
    { title: "Source", cell: (link) => map.hosts[link.source] },
    { title: "Target", cell: (link) => map.hosts[link.target] },
    {
      title: capitalised(statisticName(map.metric)),
      cell: ({ value }) => (typeof value === "number" ? figureTag(map.metric, value) : value),
    },
    { title: "Outlier", kind: "prose", cell: (link) => link.outlier },
  ];
  const own = setup.cases.filter((one) => one.via === map.via && subjectName(one) === subjectName(map));
  const note = "Sources down, targets across. Outlined, or named in bold: an outlier of this run. ×: no figure.";
  const card = figureCard({
    subject: `Links in ${subjectName(map)}`,
    part: entrantName(map),
    remark: `${capitalised(statisticName(map.metric))} · ${direction(map.metric)}`,
    picture: heatPicture(map, links, "Links", note),
    sheet: { rows: links, columns },
    cases: own.map((one) => ({ ...one, links: 1 })),
  });
  const explanation = `Every pair of ${counted(map.hosts.length, "host")} that was measured. The other charts show the median link.`;
  return [
    lead("Links", explanation, caseMenu, viaMenu),
    make("div.stack", outliers.length > 0 && tableCard("Outliers", { rows: outliers, columns: outlierColumns }), card),
  ];
}
