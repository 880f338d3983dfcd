// Renders traces as plain SVG: over Plotly's axes during a drag, because Plotly takes 10 ms or more
// per chart, and over approximate axes until Plotly's 5 MB script has loaded.

/** @import { Axis, Marker, RangedAxis, RangedLayout, Trace } from "../plotly.js" */
/** @import { Box } from "./scales.js" */
import { appendSvgElement } from "../dom.js";
import { computeTicks, getAxisFraction } from "./scales.js";

/** @typedef {[x: number, y: number]} Point In pixels. */

/**
 * Plotly's dash patterns, in units of the line width.
 * @type {Record<string, number[] | undefined>}
 */
const DASH_PATTERNS = { dot: [1, 1], dash: [3, 3], dashdot: [3, 1, 1, 1] };
const SUPPORTED_SYMBOLS = [undefined, "circle-open", "x-thin"];

/**
 * @param {RangedAxis} axis
 * @param {(number | null)[]} values
 */
function fitsWithoutRescaling(axis, values) {
  if (!axis.autorange) return true;
  return values.every((value) => value === null || Math.abs(getAxisFraction(axis, value) - 0.5) <= 0.5);
}

/**
 * Whether every trace is of a supported type, and needs no autoranged axis to grow.
 * @param {Pick<RangedLayout, "xaxis" | "yaxis">} layout
 * @param {Trace[]} traces
 */
export function canRenderSvgPreview({ xaxis, yaxis }, traces) {
  return traces.every(
    (trace) =>
      !trace.type &&
      !trace.error_x &&
      SUPPORTED_SYMBOLS.includes(trace.marker?.symbol) &&
      fitsWithoutRescaling(xaxis, trace.x) &&
      fitsWithoutRescaling(yaxis, trace.y),
  );
}

/**
 * @param {Axis} axis
 * @param {number} value
 */
function formatTick({ tickformat }, value) {
  const style = tickformat?.endsWith("%") ? "percent" : "decimal";
  return value.toLocaleString("en", { style, maximumSignificantDigits: 3 });
}

/** @param {Axis} axis */
function getPlainTitle({ title }) {
  return title.text.replace("<sub>n</sub>", "ₙ").replace(/<.*?>/g, "");
}

/**
 * @param {SVGElement} svg
 * @param {RangedLayout} layout
 * @param {Box} box
 */
export function renderSvgAxes(svg, { xaxis, yaxis, font }, { left, top, width, height }) {
  /**
   * @param {string} text
   * @param {Record<string, string | number>} attributes
   */
  function appendText(text, attributes) {
    const style = { fill: font.color, "font-size": font.size, "text-anchor": "middle" };
    appendSvgElement(svg, "text", { ...style, ...attributes }).textContent = text;
  }

  const bottom = top + height;
  const stroke = xaxis.linecolor ?? font.color;
  appendSvgElement(svg, "path", { d: `M${left} ${top}v${height}h${width}`, fill: "none", stroke });
  for (const tick of computeTicks(xaxis)) {
    appendText(formatTick(xaxis, tick), { x: left + getAxisFraction(xaxis, tick) * width, y: bottom + 18 });
  }
  for (const tick of computeTicks(yaxis)) {
    const y = bottom - getAxisFraction(yaxis, tick) * height + 4;
    appendText(formatTick(yaxis, tick), { x: left - 5, y, "text-anchor": "end" });
  }
  appendText(getPlainTitle(xaxis), { x: left + width / 2, y: bottom + 38 });
  appendText(getPlainTitle(yaxis), { x: -top - height / 2, y: 14, transform: "rotate(-90)" });
}

/**
 * Return SVG path data that starts a new subpath after each null.
 * @param {(Point | null)[]} points
 */
export function buildPathData(points) {
  return points
    .map((point, index) => {
      if (!point) return "";
      const command = points[index - 1] ? "L" : "M";
      return `${command}${point}`;
    })
    .join("");
}

/**
 * @param {SVGElement} svg
 * @param {Point} point
 * @param {Marker} marker
 * @param {number} traceOpacity
 */
function appendMarker(svg, [cx, cy], { color, size, symbol, line, opacity = 1 }, traceOpacity) {
  const radius = size / 2;
  const outline = { stroke: color, "stroke-width": line?.width ?? 1 };
  if (symbol === "x-thin") {
    const d = `M${cx - radius} ${cy - radius}l${size} ${size}m0 ${-size}l${-size} ${size}`;
    appendSvgElement(svg, "path", { d, ...outline });
    return;
  }
  const style = symbol === "circle-open" ? { fill: "none", ...outline } : { fill: color };
  appendSvgElement(svg, "circle", { cx, cy, r: radius, opacity: traceOpacity * opacity, ...style });
}

/**
 * @param {SVGElement} svg
 * @param {Trace} trace
 * @param {(value: number | null) => number} toPixelX
 * @param {(value: number | null) => number} toPixelY
 */
function appendTrace(svg, trace, toPixelX, toPixelY) {
  const { x, y, mode, line, fill, fillcolor, marker, error_y: errorBars, opacity = 1 } = trace;
  const points = x.map((value, index) => {
    /** @type {Point} */
    const point = [toPixelX(value), toPixelY(y[index])];
    return point.every(Number.isFinite) ? point : null;
  });
  const pathData = buildPathData(points);
  if (fill && pathData) {
    const baseline = fill === "tozeroy" ? `V${toPixelY(0)}H${toPixelX(x[0])}` : "";
    appendSvgElement(svg, "path", {
      d: `${pathData}${baseline}Z`,
      fill: fillcolor ?? line?.color ?? "none",
      opacity: fillcolor ? opacity : 0.5,
    });
  }
  if (mode === "lines" && line) {
    const dashes = DASH_PATTERNS[line.dash ?? "solid"]?.map((length) => length * Math.max(line.width, 3));
    appendSvgElement(svg, "path", {
      d: pathData,
      opacity,
      fill: "none",
      stroke: line.color,
      "stroke-width": line.width,
      "stroke-dasharray": dashes?.join() ?? "none",
    });
  }
  if (!marker) return;
  for (const [index, point] of points.entries()) {
    if (!point) continue;
    appendMarker(svg, point, marker, opacity);
    if (!errorBars) continue;
    const centre = Number(y[index]);
    const error = errorBars.array[index] ?? 0;
    const bounds = [toPixelY(centre - error), toPixelY(centre + error)];
    if (bounds.every(Number.isFinite)) {
      const d = `M${point[0]} ${bounds[0]}V${bounds[1]}`;
      appendSvgElement(svg, "path", { d, stroke: errorBars.color, "stroke-width": 2 });
    }
  }
}

/**
 * @param {SVGElement} svg
 * @param {RangedLayout} layout
 * @param {Box} box
 * @param {Trace[]} traces
 */
export function renderSvgPreview(svg, { xaxis, yaxis }, { left, top, width, height }, traces) {
  // A nested SVG element clips its children to the plot box.
  const viewport = appendSvgElement(svg, "svg", { class: "marks", x: left, y: top, width, height });
  for (const trace of traces) {
    appendTrace(
      viewport,
      trace,
      (value) => getAxisFraction(xaxis, value) * width,
      (value) => (1 - getAxisFraction(yaxis, value)) * height,
    );
  }
}
