// Figures and names, as people read them. Prefixes of rates are decimal, as in hetbench's tables.

/**
 * Three significant digits.
 * @param {number} value
 */
const digits = (value) =>
  value >= 999.5 ? Math.round(value).toLocaleString("en") : value ? value.toPrecision(3) : "0";

/** @param {number} value @param {string[]} units */
function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; ++unit) value /= 1000;
  return `${digits(value)} ${units[unit]}`;
}

/** @param {string} metric A key of a case's `metrics`, or "ratio". @param {number} value */
function formatFigure(metric, value) {
  if (metric.endsWith("_ns")) return scaled(value, ["ns", "µs", "ms", "s"]);
  if (metric.endsWith("bytes_per_second")) return scaled(value, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]);
  if (metric.endsWith("_per_second")) return scaled(value, ["/s", "k/s", "M/s", "G/s"]);
  if (metric.endsWith("_share"))
    return `${value < 0.1 ? Number((value * 100).toPrecision(2)) : Math.round(value * 100)}%`;
  return metric === "ratio" ? `${digits(value)}×` : value.toLocaleString("en");
}

/**
 * The unit of a metric's values, before any prefix.
 * @param {string} metric
 */
function baseUnit(metric) {
  if (metric.endsWith("_per_second")) return metric.endsWith("bytes_per_second") ? "B/s" : "1/s";
  return metric.endsWith("_ns") ? "ns" : metric.endsWith("_share") ? "share" : "";
}

/**
 * Without the zeros that end a round figure.
 * @param {string} metric @param {number} value
 */
const formatTick = (metric, value) => formatFigure(metric, value).replace(/\.0+(?!\d)|(\.\d*[1-9])0+/, "$1");

/** @param {string} metric @param {Interval | undefined} interval */
function formatInterval(metric, interval) {
  if (!interval) return "";
  const [low, high] = interval.map((end) => formatFigure(metric, end));
  const unit = (/** @type {string} */ text) => text.replace(/^[\d.,]+/, "");
  return `${unit(low) === unit(high) ? low.slice(0, low.length - unit(low).length) : low}–${high}`;
}

/** @param {number} ratio */
const formatChange = (ratio) =>
  ratio >= 9.995
    ? formatFigure("ratio", ratio)
    : `${ratio < 1 ? "−" : "+"}${Math.abs(ratio * 100 - 100).toFixed(1)}%`;

/** @param {{late?: number, offered?: number}} counts */
const lateText = ({ late = 0, offered = 0 }) =>
  `${formatFigure("late", late)} of ${formatFigure("offered", offered)} late`;

/** @param {number} bytes */
function formatSize(bytes) {
  const power = [3, 2, 1].find((one) => bytes > 0 && bytes % 1024 ** one === 0) ?? 0;
  return `${(bytes / 1024 ** power).toLocaleString("en")} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {Subject} one */
const subjectName = (one) =>
  one.name ?? one.label ?? `${one.suite} ${formatSize(one.size)}${one.variant && ", "}${one.variant}`;

/**
 * What kind of figure it is.
 * @param {string} metric
 */
function statisticName(metric) {
  if (metric === "p50_ns") return "median";
  if (metric === "round_p99_ns") return "p99 of a round";
  if (metric === "max_ns") return "longest";
  if (metric === "bytes_per_second") return "data rate";
  if (metric === "overlap_share") return "share hidden";
  return metric
    .replace(/_ns$/, "")
    .replace(/^p99(?=9)/, "p99.")
    .replaceAll("_", " ");
}

const lowerIsBetter = (/** @type {string} */ metric) => metric.endsWith("_ns");
const direction = (/** @type {string} */ metric) => (lowerIsBetter(metric) ? "lower is better" : "higher is better");

/**
 * Figures may share an axis if this is the same.
 * @param {string} metric
 */
const unitOf = (metric) => (lowerIsBetter(metric) ? "ns" : metric);

/**
 * Leaves alone a name such as p99 or mpi/shm.
 * @param {string} text
 */
const capitalised = (text) => text.replace(/^[a-z](?=[a-z]*([ ,:]|$))/, (letter) => letter.toUpperCase());

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string[]} names @param {number} most */
const listed = (names, most) =>
  names.length > most ? `${names.slice(0, most - 1).join(", ")} and ${names.length - most + 1} more` : names.join(", ");

/**
 * For drawing on a canvas, which does not wrap.
 * @param {string} text @param {number} most
 */
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** @param {{time: string}} run */
const runTime = (run) => run.time.replace(/T(\d\d:\d\d):\d\dZ$/, " $1 UTC");

/** @param {Run} run */
const runName = (run) => run.name;

/** @param {{labels: Record<string, string>}} run */
const labelsText = (run) =>
  Object.entries(run.labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(", ");

/** @param {Run} run */
const fileName = (run) => run.file.replace(/.*\//, "");

/**
 * An imported run has no time.
 * @param {string} name @param {Run} run
 */
const withTime = (name, run) => [name, runTime(run)].filter(Boolean).join(", ");

const isFloor = (/** @type {{via: string}} */ one) => one.via.startsWith("floor/");

/**
 * Another tool's figure always says what it is, so that a mean is not read as a median. So does a contender that may
 * owe its speed to losing messages.
 * @param {Entrant} one
 */
function entrantName(one) {
  const remarks = [one.imported && statisticName(one.metric), one.imported, one.unreliable && "unreliable"];
  return remarks.some(Boolean) ? `${one.via} (${remarks.filter(Boolean).join(", ")})` : one.via;
}
