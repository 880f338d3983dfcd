// Entry point of the static site (export/). The URL's query determines what is shown.

/** @import { PageContent, SettingsGrid, SettingValues, SiteEntry, SitePage } from "../payload.js" */
/** @import { Control } from "./controls.js" */
/** @import { PageRequest } from "./settings.js" */
import { PageContentView } from "../content/page-content-view.js";
import { appendElement, getElement } from "../dom.js";
import { attachTooltip } from "../glossary.js";
import { findMinimum } from "../numeric.js";
import { appendControl } from "./controls.js";
import { DataLoader } from "./data-loader.js";
import { LessonView } from "./lesson-view.js";
import {
  applyRequestedFrames,
  findNearestSettings,
  getAdjacentFileNames,
  getFileName,
  matchesValue,
  parseQuery,
  SLIDER_SETTING,
} from "./settings.js";

/** Safari limits the rate of history.replaceState calls. */
const URL_DEBOUNCE_MS = 60;
const PREFETCH_DELAY_MS = 500;

/**
 * @param {string[]} names
 * @param {SettingValues} settings
 */
function formatSettings(names, settings) {
  return names.map((name) => `${name} = ${String(settings[name] ?? "auto").slice(0, 40)}`).join(", ");
}

class SiteHost {
  #page;
  #loader;
  #view;
  #lessonView;
  #controlContainer;
  #notice;
  #notes;
  #query = new URLSearchParams(location.search);
  /** @type {Map<string, Control> | undefined} */
  #controls;
  /**
   * The displayed values of the settings whose requested values were not precomputed.
   * @type {SettingValues}
   */
  #substitutedSettings = {};
  #notesHtml = "";
  #latestRequestId = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #urlTimer;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #prefetchTimer;

  /**
   * @param {Element} parent
   * @param {SitePage} page
   */
  constructor(parent, page) {
    this.#page = page;
    this.#loader = new DataLoader(page.folder);
    const question = appendElement(parent, "div", "lesson");
    this.#controlContainer = appendElement(parent, "div", "controls");
    attachTooltip(this.#controlContainer);
    this.#notice = appendElement(parent, "div", "notice");
    this.#notice.role = "alert";
    const answer = appendElement(parent, "div", "answer");
    this.#lessonView = new LessonView(question, answer, () => this.#applyUpdate({ run: 1 }));
    this.#view = new PageContentView(parent, { onUpdate: ({ values }) => this.#applyUpdate(values) });
    this.#notes = appendElement(parent, "div", "notes");
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      if (this.#view.payload) this.#view.requestRender();
    });
  }

  /** Load and show the precomputed settings nearest to the query. */
  async render() {
    this.#latestRequestId += 1;
    const requestId = this.#latestRequestId;
    const request = parseQuery(this.#page, this.#query);
    const { grid, settings } = findNearestSettings(this.#page.grids, request.settings);
    this.#updatePresentation(request, settings);
    const entries = await this.#loader.loadEntries(getFileName(grid, settings));
    if (requestId !== this.#latestRequestId || !request.showResults) return;
    if (!entries) {
      this.#notice.textContent = "This view could not be loaded. Check the connection, and try again.";
      return;
    }
    await this.#renderEntries(entries, request, grid, settings);
    clearTimeout(this.#prefetchTimer);
    this.#prefetchTimer = setTimeout(() => {
      for (const fileName of getAdjacentFileNames(grid, settings)) this.#loader.loadEntries(fileName);
    }, PREFETCH_DELAY_MS);
  }

  /** @param {SettingValues} values */
  #applyUpdate(values) {
    for (const [name, value] of Object.entries({ ...this.#substitutedSettings, ...values })) {
      this.#query.set(name, String(value ?? "auto"));
    }
    this.#query.delete("check");
    clearTimeout(this.#urlTimer);
    this.#urlTimer = setTimeout(() => history.replaceState(null, "", `?${this.#query}`), URL_DEBOUNCE_MS);
    this.#view.markBusy();
    this.render();
  }

  /**
   * @param {PageRequest} request
   * @param {SettingValues} settings
   */
  #updatePresentation(request, settings) {
    const { lesson, visibleControls, showAnswers, showResults } = request;
    document.body.classList.toggle("embedded", this.#query.get("embed") === "true");
    document.body.classList.toggle("guided", Boolean(lesson || visibleControls || !showAnswers));
    const lessonSettings = { ...this.#page.defaults, ...lesson?.settings };
    const hasLessonSettings = Object.keys(settings).every((name) => settings[name] === lessonSettings[name]);
    this.#lessonView.update(request, hasLessonSettings);
    this.#view.element.hidden = !showResults;
    this.#controlContainer.hidden = !showResults;
  }

  /**
   * @param {SiteEntry[]} entries
   * @param {PageRequest} request
   * @param {SettingsGrid} grid
   * @param {SettingValues} settings
   */
  #renderEntries(entries, request, grid, settings) {
    const page = this.#page;
    const sliderValue = Number(settings[SLIDER_SETTING] ?? 0);
    const entry = findMinimum(entries, ({ value }) => Math.abs(value - sliderValue));
    const variantIndex = request.showAnswers ? 1 : 0;
    const content = entry.boards[variantIndex];
    const visibleNames = request.visibleControls ?? page.main;
    const slider = visibleNames.includes(SLIDER_SETTING) ? entry.sliders[variantIndex] : null;
    const controlNames = visibleNames.filter(
      (name) => Object.hasOwn(grid.axes, name) && name !== slider?.key,
    );
    const hiddenNames = page.main.filter((name) => !controlNames.includes(name) && name !== slider?.key);
    this.#updateControls(controlNames, grid, settings, entry.unused);
    this.#reportSubstitutions(request.settings, settings, entry.unused, content);
    this.#updateNotes(request.showAnswers ? entry.notes : []);

    const fileName = getFileName(grid, settings);
    const isFirstRender = !this.#view.payload;
    return this.#view.update(
      {
        colours: page.colours,
        dark: page.dark,
        plotly: `${page.folder}/plotly.min.js?${page.version}`,
        slider,
        board: applyRequestedFrames(content, request.settings),
        previews: entries.map(({ value, boards }) => ({ value, board: boards[variantIndex] })),
        status: { running: false, fraction: 1, text: "" },
        heard: this.#view.updates.pending?.stamp,
        family: fileName,
        view: `${fileName} ${entry.value}`,
        given: hiddenNames
          .map((name) => entry.given[name])
          .filter(Boolean)
          .join(", "),
      },
      !isFirstRender,
    );
  }

  /**
   * @param {string[]} names
   * @param {SettingsGrid} grid
   * @param {SettingValues} settings
   * @param {string[]} unusedNames
   */
  #updateControls(names, grid, settings, unusedNames) {
    this.#controls ??= new Map(
      [...new Set(names)].map((name) => [
        name,
        appendControl(this.#controlContainer, name, this.#page.controls[name], grid.axes[name], (value) =>
          this.#applyUpdate({ [name]: value }),
        ),
      ]),
    );
    for (const [name, control] of this.#controls) {
      control.input.disabled = unusedNames.includes(name);
      control.setValue(settings[name]);
    }
  }

  /**
   * Name the requested settings that were not precomputed, and record their substitutes for the next URL.
   * @param {SettingValues} requested
   * @param {SettingValues} displayed
   * @param {string[]} unusedNames
   * @param {PageContent} content
   */
  #reportSubstitutions(requested, displayed, unusedNames, content) {
    const frameNames = content.sections
      .map(({ scrubber }) => scrubber?.key)
      .filter((name) => name !== SLIDER_SETTING);
    const ignoredNames = new Set([...unusedNames, ...frameNames]);
    const names = Object.keys(displayed).filter(
      (name) => !ignoredNames.has(name) && !matchesValue(displayed[name], requested[name]),
    );
    this.#substitutedSettings = Object.fromEntries(names.map((name) => [name, displayed[name]]));
    this.#notice.textContent = names.length
      ? `This precomputed copy has no run with ${formatSettings(names, requested)}. ` +
        `It shows ${formatSettings(names, displayed)}; the full app takes any setting.`
      : "";
  }

  /** @param {string[]} columns Trusted HTML, rendered from the project's own Markdown. */
  #updateNotes(columns) {
    const html = columns.map((column) => `<div>${column}</div>`).join("");
    if (html === this.#notesHtml) return;
    this.#notesHtml = html;
    this.#notes.innerHTML = html;
  }
}

export function startSite() {
  /** @type {SitePage | null} */
  const page = JSON.parse(getElement("#page").textContent);
  if (page) new SiteHost(getElement("main"), page).render(); // The list of lessons has no data.
}
