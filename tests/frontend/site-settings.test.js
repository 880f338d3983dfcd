import assert from "node:assert/strict";
import { test } from "node:test";
import {
  findNearestSettings,
  getAdjacentFileNames,
  getFileName,
  parseQuery,
} from "../../prsgd_ui/frontend/site/settings.js";

const DEFAULTS = { alpha: 0.7, beta: 0.6, corrected: true, seed: 0 };
const GRID = {
  base: DEFAULTS,
  axes: { alpha: [0.5, 0.6, 0.7, 0.8, 0.9], corrected: [false, true], beta: [0.6, 0.9] },
  files: ["5f", "5t", "6f", "6t", "7f", "7t", "8f", "8t", "9f", "9t"],
};
const LESSON = {
  name: "above",
  number: 1,
  page: "",
  title: "",
  question: "",
  answer: "",
  settings: { beta: 0.9, seed: 3 },
  next: null,
};
const PAGE = { defaults: DEFAULTS, lessons: { above: LESSON } };

test("the query overrides the lesson, which overrides the defaults", () => {
  const request = parseQuery(PAGE, new URLSearchParams("lesson=above&seed=4&alpha=auto~1&unknown=1"));
  assert.deepEqual(request.settings, { ...DEFAULTS, beta: 0.9, seed: "4" });
  assert.equal(request.showResults, false);
});

test("an inherited property is not a lesson or a setting", () => {
  const request = parseQuery(PAGE, new URLSearchParams("lesson=constructor&toString=1"));
  assert.deepEqual([request.lesson, request.settings], [null, DEFAULTS]);
});

test("a number snaps to the nearest value, and invalid text falls back to the base", () => {
  const requested = { alpha: "0.83", beta: " ", corrected: "False", seed: "4" };
  assert.deepEqual(findNearestSettings([GRID], requested).settings, {
    ...DEFAULTS,
    alpha: 0.8,
    corrected: false,
  });
});

test("the grid with the fewest mismatched fixed settings is selected", () => {
  const otherGrid = { ...GRID, base: { ...DEFAULTS, seed: 3 } };
  assert.equal(findNearestSettings([GRID, otherGrid], { ...DEFAULTS, seed: "3" }).grid, otherGrid);
});

test("files are indexed in row-major order, ignoring beta", () => {
  assert.equal(getFileName(GRID, { alpha: 0.8, corrected: false, beta: 0.9 }), "8f");
  assert.deepEqual(new Set(getAdjacentFileNames(GRID, DEFAULTS)), new Set(["6t", "7t", "8t", "7f"]));
});
