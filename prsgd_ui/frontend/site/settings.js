// Maps a URL's query to precomputed settings, with no DOM access.

/** @import { Lesson, PageContent, SettingsGrid, SettingValue, SettingValues, SitePage } from "../payload.js" */
import { findMinimum, findNearest } from "../numeric.js";

/** Settings that differ only in this parameter share a data file. See export/site_grids.py. */
export const SLIDER_SETTING = "beta";

/**
 * The options of streamlit_app/presentation.py, and the requested settings.
 * @typedef {object} PageRequest
 * @property {Lesson | null} lesson
 * @property {boolean} showResults False until the user starts a lesson.
 * @property {boolean} showAnswers
 * @property {string[] | undefined} visibleControls
 * @property {SettingValues} settings
 */

/**
 * Return NaN for a missing or blank value, which Number() would convert to 0.
 * @param {SettingValue | undefined} value
 */
function parseNumber(value) {
  return String(value ?? "").trim() === "" ? Number.NaN : Number(value);
}

/**
 * @param {SettingValue} value
 * @param {SettingValue} requestedValue A typed value, or its text in a query.
 */
export function matchesValue(value, requestedValue) {
  if (typeof value === "number") return value === parseNumber(requestedValue);
  return String(value) === String(requestedValue).toLowerCase();
}

/**
 * @param {Pick<SitePage, "lessons" | "defaults">} page
 * @param {URLSearchParams} query
 * @returns {PageRequest}
 */
export function parseQuery({ lessons, defaults }, query) {
  const lessonName = query.get("lesson") ?? "";
  const lesson = Object.hasOwn(lessons, lessonName) ? lessons[lessonName] : null;
  const overrides = [...query].filter(
    ([name, text]) => Object.hasOwn(defaults, name) && !text.startsWith("auto"),
  );
  return {
    lesson,
    showResults: !lesson || query.get("run") === "1",
    showAnswers: query.get("answers") !== "0",
    visibleControls: query.get("show")?.split(","),
    settings: { ...defaults, ...lesson?.settings, ...Object.fromEntries(overrides) },
  };
}

/**
 * Return the grid whose fixed settings best match `requested`, and the nearest settings in that grid.
 * @param {SettingsGrid[]} grids
 * @param {SettingValues} requested
 */
export function findNearestSettings(grids, requested) {
  /** @param {SettingsGrid} grid */
  const countMismatches = ({ base, axes }) =>
    Object.keys(base).filter((name) => !(name in axes) && !matchesValue(base[name], requested[name])).length;
  const grid = findMinimum(grids, countMismatches);
  const settings = { ...grid.base };
  for (const [name, values] of Object.entries(grid.axes)) {
    const exactValue = values.find((value) => matchesValue(value, requested[name]));
    const target = parseNumber(requested[name]);
    if (exactValue !== undefined) {
      settings[name] = exactValue;
    } else if (Number.isFinite(target) && values.every((value) => typeof value === "number")) {
      settings[name] = findNearest(values, target);
    }
  }
  return { grid, settings };
}

/**
 * @param {SettingsGrid} grid
 * @param {SettingValues} settings
 */
export function getFileName({ axes, files }, settings) {
  let fileIndex = 0;
  for (const [name, values] of Object.entries(axes)) {
    if (name !== SLIDER_SETTING) fileIndex = fileIndex * values.length + values.indexOf(settings[name]);
  }
  return files[fileIndex];
}

/**
 * Return the files one change away: every value of an axis with under five, and else the adjacent ones.
 * @param {SettingsGrid} grid
 * @param {SettingValues} settings
 */
export function getAdjacentFileNames(grid, settings) {
  return Object.entries(grid.axes).flatMap(([name, values]) => {
    const currentIndex = values.indexOf(settings[name]);
    return values
      .filter((_, index) => values.length < 5 || Math.abs(index - currentIndex) <= 1)
      .map((value) => getFileName(grid, { ...settings, [name]: value }));
  });
}

/**
 * Return `content` with each frame slider at the frame nearest to its requested setting.
 * @param {PageContent} content
 * @param {SettingValues} requested
 * @returns {PageContent}
 */
export function applyRequestedFrames(content, requested) {
  const sections = content.sections.map((section) => {
    const slider = section.scrubber;
    if (!slider) return section;
    const target = parseNumber(requested[slider.key]);
    if (!Number.isFinite(target)) return section;
    const start = slider.values.indexOf(findNearest(slider.values, target));
    return { ...section, scrubber: { ...slider, start } };
  });
  return { ...content, sections };
}
