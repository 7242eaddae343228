// Latency between each pair of CPUs.

/** @typedef {NonNullable<Case["cpuPairs"]>[0]} CpuPair */

/** @param {string} title @param {(pairs: CpuPair[]) => number} placeOf @returns {Column<CpuPair[]>} */
const pairColumn = (title, placeOf) => ({
  title,
  kind: "number",
  cell: (pairs) => figureTag("_ns", pairs[placeOf(pairs)][2]),
});

/**
 * A row is the pairs at one distance, the best first.
 * @type {Column<CpuPair[]>[]}
 */
const distanceColumns = [
  { title: "Distance", cell: ([best]) => best[3] || "unknown" },
  { title: "Pairs", kind: "number", cell: (pairs) => figureTag("pairs", pairs.length) },
  pairColumn("Best", () => 0),
  pairColumn("Middle", (pairs) => pairs.length >> 1),
  pairColumn("Worst", (pairs) => pairs.length - 1),
  { title: "Best pair", cell: ([best]) => `CPUs ${best[0]} and ${best[1]}` },
];

/** @type {Column<CpuPair>[]} */
const cpuPairColumns = [
  { title: "CPUs", cell: ([first, second]) => `${first} and ${second}` },
  { title: "Median", kind: "number", cell: (pair) => figureTag("_ns", pair[2]) },
  { title: "Distance", cell: (pair) => pair[3] },
];

/** @param {Setup} setup */
function coresSection(setup) {
  const mapped = setup.cases.filter((one) => one.cpuPairs);
  if (mapped.length === 0) return [];
  const [cases, caseMenu] = picked("cores", "Case", mapped, subjectName);
  const [[one], viaMenu] = picked("cores", "Contender", cases, entrantName, isFloor);
  const pairs = [...(one.cpuPairs ?? [])].sort((a, b) => a[2] - b[2]);
  const cpus = distinct(pairs.flatMap(([first, second]) => [first, second])).sort((a, b) => a - b);
  const places = new Map(cpus.map((cpu, place) => [cpu, place]));
  const links = pairs.flatMap(([first, second, value, remark], rank) => {
    const [source, target] = [first, second].map((cpu) => places.get(cpu) ?? 0);
    const link = { source, target, value, remark, outlier: rank === 0 ? "The best pair" : "" };
    return [link, { ...link, source: target, target: source }];
  });
  const all = (cpus.length * (cpus.length - 1)) / 2;
  const note = `Outlined: the best pair.${pairs.length < all ? " A blank cell was not in the sample." : ""}`;
  const map = { ...one, hosts: cpus.map((cpu) => `CPU ${cpu}`), links: [], symmetric: true };
  const card = figureCard({
    subject: `CPU map at ${formatSize(one.size)}`,
    part: entrantName(one),
    remark: "Median of half a round trip · lower is better",
    picture: heatPicture(map, links, "CPU map", note),
    sheet: { rows: pairs, columns: cpuPairColumns },
    cases: [{ ...one, spans: "" }],
  });
  const sample = pairs.length < all ? ` This is a sample of ${pairs.length} of ${counted(all, "pair")}.` : "";
  const distances = tableCard("By distance", { rows: groupsOf(pairs, (pair) => pair[3]), columns: distanceColumns });
  return [lead("CPU map", `${one.bestPair}${sample}`, caseMenu, viaMenu), make("div.stack", distances, card)];
}
