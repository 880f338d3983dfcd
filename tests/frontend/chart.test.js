/** @import { Chart, FrameSliderSpec } from "../../prsgd_ui/frontend/payload.js" */
/** @import { Layout, RangedAxis } from "../../prsgd_ui/frontend/plotly.js" */
import assert from "node:assert/strict";
import { test } from "node:test";
import { buildSubtitleLines } from "../../prsgd_ui/frontend/chart/image-export.js";
import { applyFrame, applyGuideVisibility } from "../../prsgd_ui/frontend/chart/layout.js";
import { separateLabels } from "../../prsgd_ui/frontend/chart/legend.js";
import {
  computeTicks,
  fitAxisRanges,
  getAxisFraction,
  hasVisibleData,
} from "../../prsgd_ui/frontend/chart/scales.js";
import { buildPathData, canRenderSvgPreview } from "../../prsgd_ui/frontend/chart/svg-preview.js";
import { applyDarkTheme } from "../../prsgd_ui/frontend/content/theme.js";

/**
 * @param {"linear" | "log"} type
 * @param {number} lower
 * @param {number} upper
 * @returns {RangedAxis}
 */
function makeAxis(type, lower, upper) {
  return { type, range: [lower, upper], title: { text: "" } };
}

const UNIT_AXES = { xaxis: makeAxis("linear", 0, 1), yaxis: makeAxis("linear", 0, 1) };
const LINE = { x: [0, 1], y: [0, 1] };
const GUIDE = { ...LINE, extra: true };
const FRAME = { title: "", note: "frame note", key: [], data: [LINE], shapes: [], annotations: [] };
/** @type {Chart} */
const CHART = {
  ...FRAME,
  name: "error",
  title: "Error",
  note: "",
  caption: "",
  data: [LINE, GUIDE],
  layout: { xaxis: makeAxis("linear", 0, 1), yaxis: makeAxis("log", 0, 2) },
  frames: [FRAME],
  click: null,
  labelled: false,
};

test("getAxisFraction is logarithmic on a log axis, and NaN for a gap", () => {
  assert.equal(getAxisFraction(makeAxis("log", 1, 5), 100), 0.25);
  assert.equal(getAxisFraction(makeAxis("linear", -1, 1), null), Number.NaN);
});

test("computeTicks returns round values within the range", () => {
  assert.deepEqual(computeTicks(makeAxis("linear", 3, 27)), [5, 10, 15, 20, 25]);
  assert.deepEqual(computeTicks(makeAxis("log", 0.1, 1.5)), [2, 5, 10, 20]);
  assert.deepEqual(computeTicks(makeAxis("log", 0.5, 7)), [1e2, 1e4, 1e6]);
});

test("fitAxisRanges pads the data, skips gaps and keeps an explicit range", () => {
  /** @type {Layout} */
  const layout = {
    xaxis: makeAxis("linear", 0, 4),
    yaxis: { type: "linear", title: { text: "" } },
    font: { color: "", size: 1, family: "" },
    margin: { l: 0, r: 0, t: 0, b: 0 },
  };
  const traces = [{ x: [1, 2, 3], y: [10, null, 30] }];
  const box = { left: 0, top: 0, width: 200, height: 100 };
  const { xaxis, yaxis } = fitAxisRanges(layout, traces, box);
  assert.deepEqual(
    [xaxis.range, yaxis.range],
    [
      [0, 4],
      [9, 31],
    ],
  );
  const equalScaleLayout = { ...layout, yaxis: { ...layout.yaxis, scaleanchor: "x" } };
  assert.deepEqual(fitAxisRanges(equalScaleLayout, traces, box).xaxis.range, [-20, 24]);
});

test("hasVisibleData counts a segment that crosses the range, but not its endpoints as markers", () => {
  const trace = { x: [-1, 2], y: [0.5, 0.5] };
  assert.equal(hasVisibleData(UNIT_AXES, [{ ...trace, mode: "lines" }]), true);
  assert.equal(hasVisibleData(UNIT_AXES, [{ ...trace, mode: "markers" }]), false);
  assert.equal(hasVisibleData(UNIT_AXES, [{ x: [0.5], y: [null] }]), false);
});

test("canRenderSvgPreview rejects heat maps and data outside an autoranged axis", () => {
  const outOfRangeTrace = { x: [0], y: [2] };
  const autorangedAxes = { ...UNIT_AXES, yaxis: { ...UNIT_AXES.yaxis, autorange: true } };
  assert.equal(canRenderSvgPreview(UNIT_AXES, [outOfRangeTrace]), true);
  assert.equal(canRenderSvgPreview(autorangedAxes, [outOfRangeTrace]), false);
  assert.equal(canRenderSvgPreview(UNIT_AXES, [{ ...LINE, type: "heatmap" }]), false);
});

test("buildPathData starts a subpath after a gap", () => {
  assert.equal(buildPathData([[0, 1], [2, 3], null, [4, 5]]), "M0,1L2,3M4,5");
});

test("separateLabels moves only the labels that overlap", () => {
  const labels = [51, 49, 90].map((centreY) => ({ centreY, height: 10 }));
  separateLabels(labels, 100);
  assert.deepEqual(
    labels.map(({ centreY }) => centreY),
    [56, 44, 90],
  );
});

test("applyFrame appends the frame's traces and overrides only its non-empty text", () => {
  /** @type {FrameSliderSpec} */
  const slider = {
    key: "",
    title: "n",
    values: [1],
    labels: ["1"],
    current: 1,
    start: 0,
    plays: false,
    starts_itself: false,
  };
  const { data, title, note } = applyFrame(CHART, slider, 0);
  assert.deepEqual(
    { data, title, note },
    { data: [LINE, GUIDE, LINE], title: CHART.title, note: FRAME.note },
  );
  assert.equal(applyFrame(CHART, slider, 1), CHART);
});

test("applyGuideVisibility removes the guides, or else autoranges a log axis", () => {
  assert.deepEqual(applyGuideVisibility(CHART, false).data, [LINE]);
  assert.equal(applyGuideVisibility(CHART, true).layout.yaxis.range, undefined);
  assert.deepEqual(CHART.layout.yaxis.range, [0, 2]);
});

test("buildSubtitleLines escapes markup and never wraps next to an equals sign", () => {
  const prefix = "a".repeat(147);
  const chart = { caption: `${prefix} n = 1000`, note: "<b>&", data: [] };
  assert.deepEqual(buildSubtitleLines(chart), [prefix, "n = 1000", "&lt;b>&amp;"]);
});

test("applyDarkTheme replaces colours in a cached copy, and leaves labels unchanged", () => {
  const entry = { colour: "#000", label: "#000", mark: "constructor" };
  const darkEntry = applyDarkTheme(entry, { "#000": "#fff" });
  assert.deepEqual(darkEntry, { ...entry, colour: "#fff" });
  assert.equal(applyDarkTheme(entry, { "#000": "#fff" }), darkEntry);
  assert.equal(entry.colour, "#000");
});
