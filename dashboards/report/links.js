// A run over many hosts: every source against every target.

/** From the best figure to the worst. Only its lightness matters, so it reads the same with colour blindness. */
const heatRamp = () => (isDark() ? ["#1d3550", "#3d8fd0", "#e3f1fb"] : ["#e3f0f9", "#4a9bd1", "#08305a"]);

/** The scale spans at least this factor, so that links that are all alike look alike. */
const leastHeatRange = 1.5;

/** @typedef {{source: number, target: number, value: number | string, outlier: string}} Link */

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

/** @param {HTMLElement} frame @param {LinkMap} map @param {Link[]} links @param {Set<string>} badHosts */
function drawHeatMap(frame, map, links, badHosts) {
  const canvas = /** @type {HTMLCanvasElement} */ (
    withAttributes(make("canvas"), { role: "img", "aria-label": "Links. Its table follows." })
  );
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const font = `11px ${getComputedStyle(document.body).fontFamily}`;
  const names = map.hosts.map((host) => shortened(host, 16));
  pen.font = font;
  const margin = Math.ceil(Math.max(...names.map((name) => pen.measureText(name).width))) + 16;
  const cell = Math.min(64, (Math.min(frame.parentElement?.clientWidth ?? 0, 960) - 40 - margin) / names.length);
  const side = margin + cell * names.length + 2;
  canvas.width = canvas.height = side * devicePixelRatio;
  canvas.style.width = frame.style.width = `${side}px`;
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, {
    font,
    textBaseline: "middle",
    textAlign: "center",
    lineWidth: 2,
    strokeStyle: themeColour("bad"),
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
    else if (cell > 52) pen.fillText(linkFigure(map, link), x + inner / 2, y + inner / 2, inner - 6);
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

  const tip = Object.assign(make("div.tip"), { hidden: true });
  const byPlace = new Map(links.map((link) => [`${link.source} ${link.target}`, link]));
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const link = byPlace.get([offsetY, offsetX].map((offset) => Math.floor((offset - margin) / cell)).join(" "));
    tip.hidden = !link;
    if (!link) return;
    tip.textContent = `${map.hosts[link.source]} → ${map.hosts[link.target]}\n${linkFigure(map, link)}\n${link.outlier}`;
    tip.style.left = `${Math.max(0, Math.min(offsetX + 14, side - tip.offsetWidth))}px`;
    tip.style.top = `${offsetY + 16}px`;
  });
  fill(frame, [canvas, tip]);
}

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

  const frame = make("div.heat");
  pendingDrawings.push(() =>
    drawHeatMap(frame, map, links, new Set(outliers.filter((one) => !one.target).map((one) => one.source))),
  );
  const ramp = make("span.ramp");
  ramp.style.background = `linear-gradient(90deg, ${heatRamp().join()})`;
  const key = Number.isFinite(scale.best * scale.worst) && [
    formatFigure(map.metric, scale.best),
    ramp,
    formatFigure(map.metric, scale.worst),
  ];
  const legend = make(
    "div.legend",
    key,
    make("span", "Outlined, or named in bold: an outlier of this run"),
    make("span", "×: no figure"),
  );
  const figures = () =>
    table(links, [
      { title: "Source", cell: (link) => map.hosts[link.source] },
      { title: "Target", cell: (link) => map.hosts[link.target] },
      { title: capitalised(statisticName(map.metric)), cell: (link) => linkFigure(map, link) },
      { title: "Outlier", kind: "prose", cell: (link) => link.outlier },
    ]);
  const warned = setup.cases.filter((one) => one.via === map.via && subjectName(one) === subjectName(map));
  const remark = `${capitalised(statisticName(map.metric))} · ${direction(map.metric)}`;
  const outlierTable = table(
    outliers,
    [
      {
        title: "Outlier",
        cell: (one) => [pill("bad", one.target ? "link" : "host"), " ", one.source, one.target && ` → ${one.target}`],
      },
      { title: "Why", kind: "prose", cell: (one) => one.reason },
    ],
    8,
  );
  return [
    lead(
      "Links",
      `Sources down and targets across, for ${counted(map.hosts.length, "host")}. The other charts show the median link.`,
      caseMenu,
      viaMenu,
    ),
    make(
      "div.stack",
      outliers.length > 0 && make("div.card", outlierTable),
      figureCard(
        `${entrantName(map)}, ${subjectName(map)}`,
        remark,
        [frame, legend],
        figures,
        warned.map((one) => ({ ...one, links: 1 })),
      ),
    ),
  ];
}
