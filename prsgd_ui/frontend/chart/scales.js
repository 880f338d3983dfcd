// Axis arithmetic, with no DOM access.

/** @import { Axis, Layout, Range, RangedAxis, RangedLayout, Trace } from "../plotly.js" */

/** @typedef {{left: number, top: number, width: number, height: number}} Box In pixels. */
/** @typedef {Pick<RangedAxis, "type" | "range">} Scale */

/**
 * Convert a data value to the units of the axis's range. A gap becomes NaN.
 * @param {Pick<Axis, "type">} axis
 * @param {number | null} value
 */
function toAxisUnits({ type }, value) {
  if (value === null) return Number.NaN;
  return type === "log" ? Math.log10(value) : value;
}

/**
 * @param {Pick<Axis, "type">} axis
 * @param {number} position
 */
function toDataUnits({ type }, position) {
  return type === "log" ? 10 ** position : position;
}

/**
 * Return the position of `value`, where 0 and 1 are the bounds of the axis's range.
 * @param {Scale} axis
 * @param {number | null} value
 */
export function getAxisFraction(axis, value) {
  const [lower, upper] = axis.range;
  return (toAxisUnits(axis, value) - lower) / (upper - lower);
}

/**
 * Return the area inside the layout's margins.
 * @param {{offsetWidth: number, offsetHeight: number}} element
 * @param {Pick<Layout, "margin">} layout
 * @returns {Box}
 */
export function getPlotBox({ offsetWidth, offsetHeight }, { margin }) {
  return {
    left: margin.l,
    top: margin.t,
    width: offsetWidth - margin.l - margin.r,
    height: offsetHeight - margin.t - margin.b,
  };
}

/**
 * @param {Axis} axis
 * @param {(number | null)[]} values
 * @returns {RangedAxis}
 */
function fitAxis(axis, values) {
  const positions = values.map((value) => toAxisUnits(axis, value)).filter(Number.isFinite);
  const lower = positions.length ? Math.min(...positions) : 0;
  const upper = positions.length ? Math.max(...positions) : 1;
  const padding = (upper - lower) / 20 || 1;
  return { ...axis, range: axis.range ?? [lower - padding, upper + padding] };
}

/**
 * @param {Range} range
 * @param {number} length
 * @returns {Range}
 */
function resizeRange([lower, upper], length) {
  return [(lower + upper - length) / 2, (lower + upper + length) / 2];
}

/**
 * Approximate Plotly's autorange for each axis that has no explicit range.
 * @param {Layout} layout
 * @param {Trace[]} traces
 * @param {Box} box
 * @returns {RangedLayout}
 */
export function fitAxisRanges(layout, traces, box) {
  const xaxis = fitAxis(
    layout.xaxis,
    traces.flatMap((trace) => trace.x),
  );
  const yaxis = fitAxis(
    layout.yaxis,
    traces.flatMap((trace) => trace.y),
  );
  if (yaxis.scaleanchor) {
    const unitsPerPixel = Math.max(
      (xaxis.range[1] - xaxis.range[0]) / box.width,
      (yaxis.range[1] - yaxis.range[0]) / box.height,
    );
    xaxis.range = resizeRange(xaxis.range, unitsPerPixel * box.width);
    yaxis.range = resizeRange(yaxis.range, unitsPerPixel * box.height);
  }
  return { ...layout, xaxis, yaxis };
}

/**
 * Return a few round data values within the axis's range.
 * @param {Scale} axis
 */
export function computeTicks(axis) {
  const [lower, upper] = axis.range;
  const span = upper - lower;
  if (axis.type === "log" && span < 2.5) {
    return [0, 1, 2, 3]
      .flatMap((decade) => [1, 2, 5].map((mantissa) => mantissa * 10 ** (Math.floor(lower) + decade)))
      .filter((value) => 10 ** lower <= value && value <= 10 ** upper);
  }
  const magnitude = 10 ** Math.floor(Math.log10(span / 5));
  const mantissa = [1, 2, 5].find((candidate) => span <= 6 * candidate * magnitude) ?? 10;
  const step = axis.type === "log" ? Math.ceil(span / 5) : mantissa * magnitude;
  return Array.from({ length: 8 }, (_, index) => (Math.ceil(lower / step) + index) * step)
    .filter((position) => position <= upper)
    .map((position) => toDataUnits(axis, position));
}

/**
 * Whether the interval between `start` and `end` intersects the axis's range.
 * @param {Scale} axis
 * @param {number} start
 * @param {number} end
 */
function intersectsRange(axis, start, end) {
  const [lower, upper] = axis.range.map((bound) => toDataUnits(axis, bound));
  return Math.max(start, end) >= lower && Math.min(start, end) <= upper;
}

/**
 * Whether any point or line segment intersects the axes' ranges. A heat map always does.
 * @param {{xaxis: Scale, yaxis: Scale}} layout
 * @param {Trace[]} traces
 */
export function hasVisibleData({ xaxis, yaxis }, traces) {
  return traces.some(({ x, y, z, mode }) => {
    if (z) return true;
    return x.some((startX, index) => {
      const startY = y[index];
      if (startX === null || startY === null) return false;
      const endIndex = mode === "markers" ? index : index + 1;
      return (
        intersectsRange(xaxis, startX, x[endIndex] ?? startX) &&
        intersectsRange(yaxis, startY, y[endIndex] ?? startY)
      );
    });
  });
}
