// How a contender looks. It depends on the name alone, so it is the same in every chart and in every report.
//
// The stack gives the hue and the marker, and the transport gives the shade and the dashes, so nothing is told by
// colour alone. The first hues are those of Okabe and Ito, which people with colour blindness can tell apart; a newer build
// of a stack has another shade of its hue.

const stackLooks = new Map([
  ["hetcomm", { light: "#0072b2", dark: "#3d9fe0", marker: "circle" }],
  ["sockets", { light: "#e69f00", dark: "#e69f00", marker: "rect" }],
  ["mpi", { light: "#009e73", dark: "#14b88a", marker: "triangle" }],
  ["ucx", { light: "#cc79a7", dark: "#dc8cb9", marker: "rectRot" }],
  ["mpi-newer", { light: "#005c43", dark: "#8fe0c8", marker: "crossRot" }],
  ["ucx-newer", { light: "#7d3a60", dark: "#f0c4dc", marker: "star" }],
  ["verbs", { light: "#d55e00", dark: "#f0742a", marker: "crossRot" }],
  ["shmem", { light: "#a89d00", dark: "#f0e442", marker: "star" }],
  ["libfabric", { light: "#3b3b3b", dark: "#e0e0e0", marker: "cross" }],
  ["zeromq", { light: "#8c510a", dark: "#d8b365", marker: "triangle" }],
  ["iceoryx", { light: "#2a9fb5", dark: "#56d4e9", marker: "rectRot" }],
]);

/** For any other stack, such as a user's own. No stack above has these hues. */
const otherLooks = [
  { light: "#6a3d9a", dark: "#b493dd", marker: "rect" },
  { light: "#b2182b", dark: "#f4747f", marker: "rectRot" },
  { light: "#5b7f00", dark: "#a6d854", marker: "circle" },
];

/** From -1, black, to 1, white. Transports that commonly share a stack and a chart differ in both respects. */
const transportLooks = new Map([
  ["shm", { shade: 0, dash: [] }],
  ["unix", { shade: 0, dash: [] }],
  ["rc", { shade: 0, dash: [] }],
  ["tcp", { shade: -0.12, dash: [] }],
  ["thread", { shade: 0.4, dash: [7, 4] }],
  ["auto", { shade: 0.35, dash: [7, 4] }],
  ["udp", { shade: 0.25, dash: [7, 4] }],
  ["tcp-batch", { shade: -0.35, dash: [14, 4] }],
  ["udp-gso", { shade: 0.5, dash: [9, 3, 2, 3] }],
  ["tls", { shade: -0.3, dash: [2, 3] }],
  ["uc", { shade: 0.3, dash: [7, 4] }],
  ["ud", { shade: -0.3, dash: [9, 3, 2, 3] }],
  ["ofi", { shade: 0.5, dash: [9, 3, 2, 3] }],
  ["verbs", { shade: -0.35, dash: [14, 4] }],
  ["verbs-uc", { shade: 0.12, dash: [4, 3] }],
  ["verbs-ud", { shade: -0.24, dash: [9, 3, 2, 3, 2, 3] }],
]);

const isDark = () => document.documentElement.dataset.theme === "dark";

/** @param {string} from @param {string} to @param {number} share Colours as #rrggbb. */
function mixed(from, to, share) {
  const channel = (/** @type {string} */ colour, /** @type {number} */ at) => parseInt(colour.slice(at, at + 2), 16);
  const channels = [1, 3, 5].map((at) => Math.round(channel(from, at) * (1 - share) + channel(to, at) * share));
  return `#${channels.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

const hashOf = (/** @type {string} */ text) =>
  [...text].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 7);

/** @param {{via: string, imported?: string}} one @returns {Look} */
function lookOf(one) {
  if (isFloor(one)) return { colour: isDark() ? "#8793a1" : "#8a94a0", marker: "line", dash: [2, 3], hollow: false };
  const [stack, transport = ""] = one.via.split("/");
  const { light, dark, marker } = stackLooks.get(stack) ?? otherLooks[hashOf(stack) % otherLooks.length];
  const { shade, dash } = transportLooks.get(transport) ?? {
    shade: (hashOf(transport) % 13) * 0.05 - 0.28,
    dash: [4 + (hashOf(transport) % 4) * 3, 3, 1, 3],
  };
  const colour = mixed(isDark() ? dark : light, shade < 0 ? "#000000" : "#ffffff", Math.abs(shade));
  if (!one.imported) return { colour, marker, dash, hollow: false };
  // A cross or a star cannot be drawn hollow.
  const closed = ["circle", "rect", "triangle", "rectRot"];
  const outline = closed.includes(marker) ? marker : closed[hashOf(one.via) % closed.length];
  return { colour, marker: outline, dash: [1, 4], hollow: true };
}

/**
 * Chart.js's markers, drawn again about the origin.
 * @type {Record<string, string>}
 */
const markerPaths = {
  circle: "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  rect: "M-3-3h6v6h-6z",
  triangle: "M0-4l4 7h-8z",
  rectRot: "M0-4l4 4-4 4-4-4z",
  cross: "M-4 0h8M0-4v8",
  crossRot: "M-3.5-3.5l7 7m0-7l-7 7",
  star: "M-4 0h8M0-4v8M-3-3l6 6m0-6l-6 6",
  line: "M-5 0h10",
  block: "M-14-4h28v8h-28z",
};

/**
 * A name with its marker, and with a piece of its line if `withLine`.
 * @param {string} name @param {Look} look
 */
function contenderTag(name, look, withLine = false) {
  const svg = (/** @type {string} */ tag, /** @type {Record<string, string | number>} */ attributes) =>
    withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  const width = withLine ? 30 : 11;
  const swatch = svg("svg", { width, height: 11, viewBox: `${-width / 2} -5.5 ${width} 11`, "aria-hidden": "true" });
  withAttributes(swatch, {
    stroke: look.colour,
    "stroke-width": look.hollow ? 1.2 : 1.6,
    fill: look.hollow ? themeColour("card") : look.colour,
  });
  if (withLine)
    swatch.append(svg("path", { d: "M-15 0h30", "stroke-dasharray": look.dash.map((part) => part * 0.6).join(" ") }));
  if (!withLine || look.marker !== "line") swatch.append(svg("path", { d: markerPaths[look.marker] }));
  return make("span.contender", swatch, name);
}

/**
 * The same marker and line, on a canvas.
 * @param {CanvasRenderingContext2D} pen @param {Look} look @param {number} x @param {number} y
 */
function drawSwatch(pen, look, x, y) {
  pen.save();
  pen.translate(x, y);
  const fillStyle = look.hollow ? themeColour("card") : look.colour;
  Object.assign(pen, { strokeStyle: look.colour, fillStyle, lineWidth: 1.6 });
  pen.setLineDash(look.dash.map((part) => part * 0.6));
  pen.stroke(new Path2D("M-15 0h30"));
  pen.setLineDash([]);
  const marker = new Path2D(look.marker === "line" ? "" : markerPaths[look.marker]);
  pen.fill(marker);
  pen.stroke(marker);
  pen.restore();
}

/** @param {Entrant} one */
const entrantTag = (one) => contenderTag(entrantName(one), lookOf(one));
