// Ranges and ticks. Chart.js's own logarithmic ticks are too many, and know nothing of powers of two.

/** @param {number[]} values @returns {Interval} */
const extentOf = (values) => [
  values.reduce((a, b) => Math.min(a, b), Infinity),
  values.reduce((a, b) => Math.max(a, b), -Infinity),
];

/**
 * Four to eight round figures.
 * @param {number} min @param {number} max
 */
function evenTicks(min, max) {
  const decade = 10 ** Math.floor(Math.log10((max - min) / 7));
  const step = decade * ([1, 2, 5].find((one) => (max - min) / (one * decade) <= 7) ?? 10);
  const first = Math.ceil(min / step);
  return Array.from({ length: Math.floor(max / step) - first + 1 }, (_, at) => (first + at) * step);
}

/** @param {number} min @param {number} max */
function logTicks(min, max) {
  const decades = Math.log10(max / min);
  if (decades < 1) return evenTicks(min, max);
  const ticks = [];
  for (let power = Math.floor(Math.log10(min)); 10 ** power <= max; ++power) {
    ticks.push(...(decades < 2.2 ? [1, 2, 5] : decades < 3.4 ? [1, 3] : [1]).map((lead) => lead * 10 ** power));
  }
  return ticks.filter((tick) => tick >= min && tick <= max);
}

/**
 * Logarithmic, unless it is of a share or must show a zero.
 * @param {string} metric @param {Estimate[]} figures @returns {Axis}
 */
function figureAxis(metric, figures) {
  const format = (/** @type {number} */ value) => formatTick(metric, value);
  const [low, high] = extentOf(figures.flatMap((one) => [one.value, ...(one.interval ?? [])]));
  if (low <= 0 || metric.endsWith("_share")) {
    const max = high * 1.05 || 1;
    return { min: 0, max, ticks: evenTicks(0, max), format };
  }
  const room = Math.max((high / low) ** 0.05, 1.04);
  return { log: true, min: low / room, max: high * room, ticks: logTicks(low / room, high * room), format };
}

/**
 * A message of no bytes, which some tools measure, goes where half a byte would.
 * @param {number} size
 */
const sizePlace = (size) => Math.log2(size || 0.5);

/** @param {number[]} allSizes @returns {Axis} */
function sizeAxis(allSizes) {
  const sizes = new Map(
    distinct(allSizes)
      .sort((a, b) => a - b)
      .map((size) => [sizePlace(size), size]),
  );
  const [low, high] = extentOf([...sizes.keys()]);
  /** @type {number[]} */
  const ticks = [];
  for (const place of sizes.keys()) {
    if (place - (ticks.at(-1) ?? -Infinity) >= (high - low) / 7) ticks.push(place);
  }
  const room = (high - low) * 0.03 || 1;
  return {
    min: low - room,
    max: high + room,
    ticks,
    format: (place) => formatSize(sizes.get(place) ?? 0),
    title: "Message size",
  };
}

/**
 * Places 0, 1, 2, ..., of which at most `most` are named.
 * @param {(string | string[])[]} names @param {number} most @returns {Axis}
 */
function placesAxis(names, most = Infinity) {
  const step = Math.max(1, Math.ceil(names.length / most));
  const room = most === Infinity ? 0.6 : Math.max(0.2, names.length * 0.015);
  const ticks = names.map((_, place) => place).filter((place) => place % step === 0);
  return { min: -room, max: names.length - 1 + room, ticks, format: (place) => names[place] };
}
