// Each flow's worst case against its deadline, and latency over time with its spikes.

const deadlineOf = (/** @type {Case} */ one) => one.metrics.deadline_ns;
const worstOf = (/** @type {Case} */ one) => one.metrics.max_ns;

/** @type {Column<Case>[]} */
const deadlineColumns = [
  { title: "Traffic", cell: subjectName },
  subjectColumns[0],
  {
    title: "Deadline",
    cell: ({ failure, metrics }) =>
      failure ? pill("bad", "failed") : metrics.late ? pill("bad", "missed") : pill("good", "met"),
  },
  metricColumn("Allowed", "deadline_ns"),
  metricColumn("Worst", "max_ns"),
  { title: "Worst ÷ allowed", kind: "number", cell: (one) => figureTag("ratio", worstOf(one) / deadlineOf(one)) },
  metricColumn("Median", "p50_ns"),
  metricColumn("p99", "p99_ns"),
  metricColumn("Late", "late"),
  metricColumn("Messages due", "offered"),
  { title: "Share late", kind: "number", cell: (one) => figureTag("late_share", lateShare(one)) },
];

/** @param {Case[]} all Of one flow, rate and deadline. */
function deadlineCard(all) {
  const cases = all.filter((one) => isShown(one) && isInReach(one));
  if (cases.length === 0) return undefined;
  const deadline = deadlineOf(cases[0]);
  const marks = cases.map((one) => {
    /** @type {Estimate} */
    const figure = { value: worstOf(one), interval: [one.metrics.p50_ns ?? worstOf(one), worstOf(one)] };
    const ratio = formatFigure("ratio", figure.value / deadline);
    const tip = [`Worst: ${formatFigure("_ns", figure.value)}, ${ratio} the deadline`, lateText(one.metrics)];
    return { one, figure, tip: [...tip, ...warningLines(one)] };
  });
  const rowName = (/** @type {Case} */ one) =>
    `${entrantName(one)}, ${one.metrics.late ? formatFigure("_share", lateShare(one)) : "none"} late`;
  const axis = figureAxis("_ns", [{ value: deadline }, ...marks.map(({ figure }) => figure)]);
  const plot = { ...rowPlot(marks, axis, rowName), reference: deadline, ranges: true };
  const part = subjectName(cases[0]);
  const note = `A bar runs from the median to the worst. The line is the deadline, ${formatTick("_ns", deadline)}.`;
  const picture = chartPicture(`Worst case of ${part}`, plot, all, note);
  const sheet = { rows: cases, columns: [...deadlineColumns, warningsColumn] };
  return figureCard({ subject: "Worst case", part, remark: "Left of the line is on time", picture, sheet, cases });
}

/** @param {Setup} setup */
function deadlinesSection(setup) {
  const asked = [...setup.cases, ...setup.cutShort].filter((one) => one.suite === "flows" || one.timeline);
  const flows = groupsOf(
    asked.filter((one) => deadlineOf(one) > 0 && worstOf(one) > 0),
    (one) => [subjectName(one), one.variant, deadlineOf(one), one.metrics.offered_per_second],
  ).map((cases) => cases.sort((a, b) => lateShare(a) - lateShare(b) || worstOf(a) - worstOf(b)));
  if (flows.length === 0) return [];
  const rows = flows.flat().filter((one) => isShown(one) && isInReach(one));
  const explanation =
    "The longest time of any message, from when it was due. One that was lost or never sent has no time, and is late.";
  const summary = tableCard("Deadlines", { rows, columns: deadlineColumns });
  const cards = [make("div.cards", flows.map(deadlineCard)), summary];
  return [lead("Deadlines", explanation), rows.length > 0 ? make("div.stack", cards) : allHiddenNotice()];
}

/** @param {number} seconds Where it ends. @returns {Axis} */
function elapsedAxis(seconds) {
  const [length, unit] = seconds > 3 * 3600 ? [3600, "h"] : seconds > 300 ? [60, "min"] : [1, "s"];
  const max = Math.max(seconds, 1e-3);
  return {
    min: 0,
    max,
    ticks: evenTicks(0, max / length).map((tick) => tick * length),
    format: (value) => `${Number((value / length).toPrecision(6))} ${unit}`,
    title: "Time since the first message",
  };
}

const elapsedText = (/** @type {number} */ seconds) => `${seconds.toFixed(3)} s`;

/** @param {Case} one @param {boolean} alone Then it has room for its median too. @returns {Series[]} */
function timelineSeries(one, alone) {
  const stretches = (one.timeline ?? []).filter(([, , , , longest]) => longest > 0);
  const line = (/** @type {3 | 4} */ column, /** @type {string} */ label, /** @type {Look} */ look) => {
    const points = stretches.map((stretch) => {
      const [seconds, offered, late, median, longest] = stretch;
      const times = `longest ${formatFigure("_ns", longest)}, median ${formatFigure("_ns", median)}`;
      const tip = [`To ${elapsedText(seconds)}: ${times}`, lateText({ late, offered })];
      return { x: seconds, y: stretch[column], tip };
    });
    const start = points.slice(0, 1).map((point) => ({ ...point, x: 0 }));
    return { label, look, entrant: one, points: [...start, ...points], stepped: true };
  };
  const look = lookOf(one);
  const name = entrantName(one);
  const worst = Math.max(0, ...(one.spikes ?? []).map((spike) => spike.length));
  const spikes = (one.spikes ?? []).map(({ seconds, time, length, cause }) => ({
    x: seconds,
    y: length,
    ringed: alone && length === worst,
    tip: [`Spike of ${formatFigure("_ns", length)} at ${elapsedText(seconds)}`, time, capitalised(cause)],
  }));
  const spikeLook = { ...look, marker: "circle", colour: alone ? themeColour("bad") : look.colour, hollow: true };
  const marks = { label: `${name}, spikes`, look: spikeLook, entrant: one, points: spikes, unjoined: true };
  // A stretch in which nothing came back has no time, and the line would pass over it.
  const top = Math.max(deadlineOf(one), ...stretches.map(([, , , , longest]) => longest));
  const outages = (one.timeline ?? [])
    .filter(([, , late, , longest]) => late > 0 && longest === 0)
    .map(([seconds, offered, late]) => ({
      x: seconds,
      y: top,
      tip: [`To ${elapsedText(seconds)}: nothing came back`, lateText({ late, offered })],
    }));
  const outageLook = { ...spikeLook, marker: "triangle", hollow: false };
  const gaps = { label: `${name}, nothing came back`, look: outageLook, entrant: one, points: outages, unjoined: true };
  return [
    ...(outages.length > 0 ? [gaps] : []),
    ...(spikes.length > 0 ? [marks] : []),
    line(4, alone ? `${name}, longest` : name, look),
    ...(alone ? [line(3, `${name}, median`, { ...look, dash: [2, 3] })] : []),
  ];
}

/** @param {string} part @param {Case[]} cases @param {Case[]} all */
function timelineCard(part, cases, all) {
  const series = cases.flatMap((one) => timelineSeries(one, cases.length === 1));
  const points = series.flatMap((one) => one.points);
  const deadlines = distinct(cases.map(deadlineOf)).filter((deadline) => deadline > 0);
  const reference = deadlines.length === 1 ? deadlines[0] : undefined;
  const figures = [...points.map(({ y }) => y), ...deadlines].map((value) => ({ value }));
  const rows = cases.flatMap((one) => (one.timeline ?? []).map((stretch) => ({ one, stretch })));
  const x = elapsedAxis(extentOf([...rows.map(({ stretch }) => stretch[0]), ...points.map((point) => point.x)])[1]);
  const note = [
    reference && `The level line is the deadline, ${formatTick("_ns", reference)}.`,
    cases.some((one) => one.spikes) && "A hollow circle is a spike.",
    ...cases.map((one) => one.failure && `${one.via} failed: ${one.failure}.`),
  ];
  /** @param {string} title @param {string} metric @param {number} at @returns {Column<(typeof rows)[0]>} */
  const column = (title, metric, at) => ({
    title,
    kind: "number",
    cell: ({ stretch }) => figureTag(metric, stretch[at]),
  });
  /** @type {Column<(typeof rows)[0]>[]} */
  const columns = [
    { title: "Contender", cell: ({ one }) => entrantTag(one) },
    { title: "Until", kind: "number", cell: ({ stretch }) => dataTag(elapsedText(stretch[0]), stretch[0], "s") },
    column("Median", "_ns", 3),
    column("Longest", "_ns", 4),
    column("Late", "late", 2),
    column("Messages due", "offered", 1),
  ];
  const subject = `${capitalised(subjectName(cases[0]))} over time`;
  const plot = { x, y: figureAxis("_ns", figures), series, reference };
  const picture = chartPicture(`${subject}: ${part}`, plot, all, note.filter(Boolean).join(" "));
  const remark = "The longest time in each stretch · lower is better";
  return figureCard({ subject, part, remark, picture, sheet: { rows, columns }, cases });
}

/** @type {Column<{one: Case, spike: Spike}>[]} */
const spikeColumns = [
  { title: "Contender", cell: ({ one }) => entrantTag(one) },
  { title: "Length", kind: "number", cell: ({ spike }) => figureTag("_ns", spike.length) },
  { title: "Likely cause", kind: "prose", cell: ({ spike }) => spike.cause },
  { title: "After", kind: "number", cell: ({ spike }) => dataTag(elapsedText(spike.seconds), spike.seconds, "s") },
  { title: "Time (UTC)", kind: "number", cell: ({ spike }) => spike.time.replace("T", " ").replace("Z", "") },
  { title: "Messages", kind: "number", cell: ({ spike }) => figureTag("messages", spike.messages) },
  { title: "The sender counted", kind: "prose", cell: ({ spike }) => spike.counts[0] },
  { title: "The responder counted", kind: "prose", cell: ({ spike }) => spike.counts[1] },
];

/** @param {Case[]} cases */
function spikesCard(cases) {
  const rows = cases.flatMap((one) => (one.spikes ?? []).map((spike) => ({ one, spike })));
  if (rows.length === 0) return undefined;
  rows.sort((a, b) => b.spike.length - a.spike.length);
  const all = cases.reduce((sum, one) => sum + (one.metrics.spikes ?? 0), 0);
  const thresholds = distinct(cases.flatMap((one) => one.metrics.spike_threshold_ns ?? []));
  const over = thresholds.map((threshold) => formatTick("_ns", threshold)).join(" or ");
  const title = `${rows.length < all ? `The worst ${rows.length} of ` : ""}${counted(all, "spike")} over ${over}`;
  // The chart above names a lone contender, and the counts need the room.
  return tableCard(title, { rows, columns: spikeColumns.slice(cases.length === 1 ? 1 : 0) });
}

/** @param {Setup} setup */
function timelineSection(setup) {
  const watched = [...setup.cases, ...setup.cutShort].filter((one) => one.timeline?.some((stretch) => stretch[4] > 0));
  if (watched.length === 0) return [];
  const [cases, control] = picked("timeline", "Case", watched, subjectName, (one) => Boolean(one.spikes));
  const explanation = "Only a continuous run has no gaps. In any other, contenders take turns, and a step is one turn.";
  const shown = cases.filter((one) => isShown(one) && isInReach(one));
  return [
    lead("Latency over time", explanation, control),
    make("div.stack", cardsByReach(cases, timelineCard), spikesCard(shown)),
  ];
}
