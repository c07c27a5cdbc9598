// Memory over time, drawn by uPlot: that of a kind of resource, and that of one site.

import { at, PEAK, totalOf } from "./data.js";
import { element, onKey, onWidth } from "./dom.js";
import { colour, onTheme } from "./theme.js";
import { count, duration, number, roundSize, size } from "./units.js";

/** @typedef {[number, number]} Point Seconds, and an amount. */
/** @typedef {{label: string, ink: string, points: Point[], isSecond?: boolean, isSized: boolean}} Curve */

/** A second curve that is so many times higher would flatten the first, and gets its own axis. */
const OWN_AXIS = 5;
const POWERS_OF_TWO = Array.from({ length: 64 }, (_, power) => 2 ** power);
const CHART_FONT = "12px system-ui, sans-serif";

/** @type {Set<uPlot>} */
const plots = new Set();
onTheme(() => {
  for (const plot of plots) plot.redraw(false, true);
});

/**
 * The level at each edge of the buckets, and at the peak, which may lie between two.
 * @param {Resource} resource
 * @param {Flow[]} history
 * @param {Point | undefined} peak
 */
function levels(resource, history, peak) {
  const rises = new Map(history.map(([bucket, rise]) => [bucket + 1, rise]));
  let level = 0;
  /** @type {Point[]} */
  const points = resource.edges.map((seconds, edge) => {
    level += rises.get(edge) ?? 0;
    return [seconds, Math.max(level, 0)];
  });
  // Of two points at one time, the later counts.
  return [...new Map(peak ? [...points, peak] : points)].sort((one, other) => one[0] - other[0]);
}

/** @param {Curve} curve */
function highest(curve) {
  return Math.max(1, ...curve.points.map(([, amount]) => amount));
}

/**
 * @param {uPlot} plot
 * @param {[number, string][]} snapshots
 * @param {Point | undefined} peak
 */
function drawMarks(plot, snapshots, peak) {
  const { ctx: pen, bbox: box } = plot;
  const pixel = devicePixelRatio;
  /** @param {number} x */
  const isSeen = (x) => x >= box.left - 1 && x <= box.left + box.width + 1;
  pen.save();
  pen.font = CHART_FONT.replace("12", String(12 * pixel));
  pen.textBaseline = "bottom";
  pen.textAlign = "left";
  /** @type {(label: string, x: number) => number} */
  const startOf = (label, x) => {
    const width = pen.measureText(label).width;
    return Math.max(box.left, Math.min(x - width / 2, box.left + box.width - width));
  };
  pen.strokeStyle = pen.fillStyle = colour("soft");
  pen.lineWidth = pixel;
  pen.setLineDash([2 * pixel, 3 * pixel]);
  let free = 0;
  for (const [seconds, name] of snapshots) {
    const x = plot.valToPos(seconds, "x", true);
    if (!isSeen(x)) continue;
    pen.stroke(new Path2D(`M${x} ${box.top}v${box.height}`));
    const start = startOf(name, x);
    if (start < free) continue;
    pen.fillText(name, start, box.top - 3 * pixel);
    free = start + pen.measureText(name).width + 8 * pixel;
  }
  const x = peak ? plot.valToPos(peak[0], "x", true) : Number.NaN;
  if (peak && isSeen(x)) {
    const y = plot.valToPos(peak[1], "y", true);
    pen.fillStyle = colour("ink");
    const side = 5 * pixel;
    pen.fill(new Path2D(`M${x} ${y - side}l${side} ${side} ${-side} ${side} ${-side} ${-side}z`));
    pen.fillText("peak", startOf("peak", x), y - 7 * pixel);
  }
  pen.restore();
}

/**
 * The arrows move the cursor, whose values the legend has, and + and - zoom around it. Returns
 * whether the key is one of those.
 * @param {uPlot} plot
 * @param {string} key
 */
function steer(plot, key) {
  const times = Array.from(plot.data[0]);
  const step = { ArrowLeft: -1, ArrowRight: 1, "+": 0, "=": 0, "-": 0 }[key];
  if (step === undefined) return false;
  const seconds = at(times, Math.max(0, Math.min(times.length - 1, (plot.cursor.idx ?? 0) + step)));
  const [first, last] = [at(times, 0), at(times, times.length - 1)];
  const { min = first, max = last } = plot.scales.x ?? {};
  const span = Math.min(last - first, (max - min) * (step ? 1 : key === "-" ? 2 : 0.5));
  const start = Math.max(first, Math.min(last - span, seconds - span / 2));
  plot.batch(() => plot.setScale("x", { min: start, max: start + span }));
  plot.setCursor({ left: plot.valToPos(seconds, "x"), top: 0 });
  return true;
}

/**
 * @param {Curve[]} curves
 * @param {Process} process
 * @param {Point | undefined} peak
 * @param {number} height
 * @param {string} description
 */
function chart(curves, process, peak, height, description) {
  const first = at(curves, 0);
  /** @param {Curve} curve */
  const isApart = (curve) =>
    curve.isSized !== first.isSized || highest(curve) > OWN_AXIS * highest(first);
  /** @type {(curve: Curve, scale: string) => uPlot.Axis} */
  const axis = (curve, scale) => ({
    scale,
    side: scale === "y" ? 3 : 1,
    size: 72,
    font: CHART_FONT,
    incrs: POWERS_OF_TWO,
    stroke: () => colour("soft"),
    grid: { show: scale === "y", width: 1, stroke: () => colour("line") },
    ticks: { show: false },
    values: (_, splits) =>
      splits.map((it) => (curve.isSized ? roundSize(it).replace(".0", "") : number(it))),
  });
  /** @type {uPlot.Scale} */
  const fromZero = { range: (_plot, _least, most) => [0, (most || 1) * 1.15] };
  /** @type {uPlot.Options} */
  const options = {
    width: 0,
    height,
    padding: [22, 28, 0, 0],
    scales: { x: { time: false }, y: fromZero, apart: fromZero },
    cursor: { y: false },
    axes: [
      {
        font: CHART_FONT,
        size: 30,
        space: 90,
        stroke: () => colour("soft"),
        grid: { show: false },
        ticks: { width: 1, size: 4, stroke: () => colour("line") },
        values: (_, splits) => splits.map(duration),
      },
      axis(first, "y"),
      ...curves.filter(isApart).map((curve) => axis(curve, "apart")),
    ],
    series: [
      { label: "time", value: (_, seconds) => (seconds === null ? "–" : duration(seconds)) },
      ...curves.map((curve) => {
        /** @type {uPlot.Series} */
        const series = {
          label: curve.label + (isApart(curve) ? " (right axis)" : ""),
          scale: isApart(curve) ? "apart" : "y",
          spanGaps: true,
          width: curve.isSecond ? 1.5 : 2,
          points: { show: curve.points.length < 3, fill: () => colour(curve.ink) },
          stroke: () => colour(curve.ink),
          value: (_plot, _value, _series, index) => {
            const seconds = index === null ? undefined : data[0][index];
            const amount = curve.points.findLast(([time]) => time <= (seconds ?? -1))?.[1];
            return amount === undefined ? "–" : (curve.isSized ? size : number)(amount);
          },
        };
        const look = curve.isSecond ? { dash: [6, 4] } : { fill: () => `${colour(curve.ink)}22` };
        return { ...series, ...look };
      }),
    ],
    legend: { markers: { dash: (_, index) => (curves[index - 1]?.isSecond ? "dashed" : "solid") } },
    hooks: { draw: [(plot) => drawMarks(plot, process.snapshots, peak)] },
  };
  const data = uPlot.join(
    curves.map(({ points }) => [points.map(([time]) => time), points.map(([, amount]) => amount)]),
  );
  const holder = element("div", {
    class: "chart",
    role: "group",
    tabindex: 0,
    "aria-label": description,
  });
  onKey(holder, (key) => plot !== undefined && steer(plot, key));
  holder.style.minHeight = `${height + 30}px`;
  /** @type {uPlot | undefined} */
  let plot;
  onWidth(holder, (width) => {
    for (const old of plots) if (!old.root.isConnected && plots.delete(old)) old.destroy();
    plot ??= new uPlot({ ...options, width }, data, holder);
    plot.setSize({ width, height });
    plots.add(plot);
  });
  return holder;
}

/**
 * @param {Resource} resource
 * @param {Site[]} sites
 * @returns {Point | undefined}
 */
function peakOf(resource, sites) {
  const amount = totalOf(sites, PEAK)[resource.sizeless ? 1 : 0];
  return resource.peakSeconds === null || amount === 0 ? undefined : [resource.peakSeconds, amount];
}

/** @param {Scope} scope */
export function resourceChart({ process, resource }) {
  const peak = peakOf(resource, resource.sites);
  const points = levels(resource, resource.history, peak);
  /** @type {Curve[]} */
  const all = [
    { label: `${resource.name}, alive`, ink: "accent", points, isSized: !resource.sizeless },
    { label: "resident", ink: "second", points: process.resident, isSecond: true, isSized: true },
  ];
  const curves = all.filter((curve) => curve.points.length > 0);
  const marks = process.snapshots
    .slice(0, 12)
    .map(([time, name]) => `${name} at ${duration(time)}`);
  if (process.snapshots.length > marks.length) marks.push("…");
  const height = peak && (resource.sizeless ? count(peak[1], resource.noun) : size(peak[1]));
  const said = [
    peak ? `◆ Peak: ${height} at ${duration(peak[0])}.` : "",
    marks.length > 0 ? `Snapshots: ${marks.join(", ")}.` : "",
  ].join(" ");
  if (curves.length === 0) return element("p", { class: "soft" }, "The capture keeps no history.");
  return element(
    "figure",
    {},
    chart(curves, process, peak, 230, `${resource.name} over time. ${said}`),
    element(
      "figcaption",
      { class: "soft" },
      `${said} Drag to zoom, and double-click to go back. Keys: arrows, + and -.`,
    ),
  );
}

/**
 * @param {Scope} scope
 * @param {Site} site
 */
export function siteChart({ process, resource }, site) {
  if (!site.history) return undefined;
  const isSized = !resource.sizeless;
  const points = levels(resource, site.history, peakOf(resource, [site]));
  const made = site.history.map(([bucket, , made]) => /** @type {Flow} */ ([bucket, made, 0]));
  /** @type {Curve[]} */
  const curves = [
    {
      label: site.shared ? "alive, of all its stack’s sites" : "alive",
      ink: "accent",
      points,
      isSized,
    },
  ];
  if (site.history.some(([, rise, made]) => rise !== made)) {
    const points = levels(resource, made, undefined);
    curves.push({ label: "allocated so far", ink: "second", points, isSecond: true, isSized });
  }
  return chart(curves, process, undefined, 170, "This site over time");
}
