// What a chart or the heat map says of one point, by mouse, touch or the arrow keys.

/** @type {Record<string, [x: number, y: number]>} */
const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {Spot[]} spots @param {(spot: Spot) => number} distanceOf Infinity rules a spot out. */
function closest(spots, distanceOf) {
  let [best, least] = [/** @type {Spot | undefined} */ (undefined), Infinity];
  for (const spot of spots) {
    const distance = distanceOf(spot);
    if (distance < least) [best, least] = [spot, distance];
  }
  return best;
}

/**
 * Left and right go to the next column. Up and down stay in the column, unless each spot has a row of its own.
 * @param {Spot[]} spots @param {Spot} from @param {[number, number]} arrow
 */
function neighbour(spots, from, [dx, dy]) {
  const column = spots.filter((spot) => spot.x === from.x);
  const ownRows = distinct(spots.map((spot) => spot.y)).length === spots.length;
  const inRows = ownRows && distinct(spots.map((spot) => spot.series)).length === spots.length;
  return closest(dy && !inRows ? column : spots, (spot) => {
    const [across, down] = [spot.x - from.x, spot.y - from.y];
    const ahead = across * dx + down * dy;
    const aside = spot.series === from.series ? 0 : 1 + Math.abs(dx ? down : across);
    return ahead > 0 ? ahead * 1e6 + aside : Infinity;
  });
}

/** @param {HTMLElement} canvas It must be in a positioned frame. @param {() => Spot[]} spotsOf */
function addTips(canvas, spotsOf) {
  const tip = withAttributes(make("div.tip"), { role: "status" });
  const ring = Object.assign(make("div.ring"), { hidden: true });
  /** @type {Spot | undefined} */
  let current;
  const show = (/** @type {Spot | undefined} */ spot) => {
    current = spot;
    fill(tip, spot?.tip());
    ring.hidden = !spot;
    if (!spot) return;
    Object.assign(ring.style, { left: `${spot.x}px`, top: `${spot.y}px` });
    // It goes beside the point if there is room, and otherwise below it.
    const [width, room] = [tip.offsetWidth, canvas.offsetWidth];
    const beside = [spot.x + 16, spot.x - 16 - width].find((left) => left >= 0 && left + width <= room);
    const top = Math.max(0, Math.min(spot.y - 16, canvas.offsetHeight - tip.offsetHeight));
    tip.style.left = `${beside ?? Math.max(0, Math.min(spot.x - width / 2, room - width))}px`;
    tip.style.top = `${beside === undefined ? spot.y + 16 : top}px`;
  };
  const point = (/** @type {PointerEvent} */ { offsetX, offsetY }) =>
    show(closest(spotsOf(), ({ x, y }) => Math.hypot(x - offsetX, y - offsetY)));
  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("pointerdown", point);
  // A finger leaves as it lifts, which is when the tip can first be read.
  canvas.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || show(undefined));
  canvas.addEventListener("pointercancel", () => show(undefined));
  canvas.addEventListener("blur", () => show(undefined));
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Escape") show(undefined);
    if (!(event.key in arrows) || event.altKey) return;
    event.preventDefault();
    show(current ? (neighbour(spotsOf(), current, arrows[event.key]) ?? current) : spotsOf()[0]);
  });
  canvas.after(ring, tip);
}

/** @param {string} description For those who cannot see it. */
const pictureCanvas = (description) =>
  /** @type {HTMLCanvasElement} */ (
    withAttributes(make("canvas"), {
      role: "img",
      tabindex: 0,
      "aria-label": `${description}. The arrow keys read its points, and its table follows.`,
    })
  );

/** @param {{warnings: string[]} | undefined} one */
const warningLines = (one) => one?.warnings.map((warning) => `Warning: ${warning}`) ?? [];
