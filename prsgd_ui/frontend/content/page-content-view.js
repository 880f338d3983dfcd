/** @import { ClientUpdate, Payload } from "../payload.js" */
/** @import { RenderTask } from "./section-view.js" */
import { loadPlotly } from "../chart/plotly-loader.js";
import { ParameterSlider } from "../controls/parameter-slider.js";
import { UpdateTracker } from "../controls/update-tracker.js";
import { appendElement, resizeList, waitForPaint } from "../dom.js";
import { attachTooltip } from "../glossary.js";
import { HeaderView } from "./header-view.js";
import { PreviewCache } from "./preview-cache.js";
import { SectionView } from "./section-view.js";
import { applyDarkTheme, usesDarkTheme } from "./theme.js";

/** The idle time after which Plotly replaces the SVG previews. It is doubled while a simulation runs. */
const PREVIEW_TIMEOUT_MS = 500;

/**
 * @typedef {object} HostCallbacks
 * @property {(update: ClientUpdate) => void} [onUpdate] Runs when the user changes a setting.
 * @property {() => void} [onSliderActivate] Runs when the parameter slider is hovered, focused or moved.
 */

/** Renders a page's content. Each host creates one, and calls `update` with every payload. */
export class PageContentView {
  element;
  updates;
  slider;
  previews = new PreviewCache();
  /**
   * The latest payload.
   * @type {Payload | undefined}
   */
  payload;
  /** Whether the latest render request preferred SVG previews to Plotly. */
  preferSvgPreview = false;

  #header;
  #sectionContainer;
  /** @type {SectionView[]} */
  #sectionViews = [];
  #isDirty = false;
  /** @type {Promise<void> | undefined} */
  #renderPromise;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #previewTimer;

  /**
   * @param {Element} parent
   * @param {HostCallbacks} callbacks
   */
  constructor(parent, { onUpdate, onSliderActivate } = {}) {
    this.element = appendElement(parent, "div", "page-content");
    this.updates = new UpdateTracker((update) => onUpdate?.(update));
    this.slider = new ParameterSlider(this.element, this.updates, {
      onMove: () => this.requestRender(true),
      onActivate: () => onSliderActivate?.(),
    });
    this.#header = new HeaderView(this.element);
    this.#sectionContainer = appendElement(this.element, "div", "sections");
    attachTooltip(this.element);
  }

  get chartViews() {
    return this.#sectionViews.flatMap((sectionView) => sectionView.chartViews);
  }

  get isDragging() {
    return this.slider.draftValue !== undefined;
  }

  /** @param {Payload} payload */
  update(payload, preferSvgPreview = false) {
    this.payload = payload;
    this.updates.acknowledge(payload.heard);
    this.previews.store(payload);
    return this.requestRender(preferSvgPreview);
  }

  /** Set data-state to "running" until the next complete render sets it to "done". */
  markBusy() {
    this.element.dataset.state = "running";
  }

  /**
   * Render the latest payload. Requests made during a render are coalesced, so they build no backlog.
   * @returns {Promise<void>}
   */
  requestRender(preferSvgPreview = false) {
    this.preferSvgPreview = preferSvgPreview;
    this.#isDirty = true;
    this.markBusy();
    clearTimeout(this.#previewTimer);
    if (preferSvgPreview) {
      const timeoutMs = this.payload?.status.running ? 2 * PREVIEW_TIMEOUT_MS : PREVIEW_TIMEOUT_MS;
      this.#previewTimer = setTimeout(() => this.requestRender(), timeoutMs);
    }
    this.#renderPromise ??= this.#renderWhileDirty().finally(() => {
      this.#renderPromise = undefined;
      if (this.#isDirty && this.payload && this.element.isConnected)
        this.requestRender(this.preferSvgPreview);
    });
    return this.#renderPromise;
  }

  async #renderWhileDirty() {
    while (this.#isDirty && this.payload && this.element.isConnected) {
      this.#isDirty = false;
      await this.#renderOnce(this.payload);
    }
  }

  /**
   * Run one render pass, which stops early if another is requested.
   * @param {Payload} payload
   */
  async #renderOnce(payload) {
    const tasks = this.#updateText(payload);
    const visibleTasks = tasks.filter(({ chartView }) => chartView.isVisible());
    if (this.preferSvgPreview || !window.Plotly) {
      await Promise.all(visibleTasks.map((task) => task.render()));
      if (!window.Plotly && payload.plotly) this.#loadPlotlyAfterPaint(payload.plotly);
      return;
    }

    await visibleTasks[0]?.render();
    // Off-screen charts wait for the final content, so that they take no CPU from a local simulation.
    const isFinal = !payload.status.running && !this.isDragging;
    const offScreenTasks = isFinal ? tasks.filter((task) => !visibleTasks.includes(task)) : [];
    // One chart per frame, so that the first is painted early.
    for (const task of [...visibleTasks.slice(1), ...offScreenTasks]) {
      if (!this.#isDirty) await waitForPaint();
      if (!this.#isDirty && this.element.isConnected) await task.render();
    }
    if (this.#isDirty || !isFinal) return;
    for (const chartView of this.chartViews) chartView.resetZoomIfEmpty();
    if (!this.#isDirty) this.element.dataset.state = "done";
  }

  /**
   * Update everything except the charts, and return a task for each chart that is out of date.
   * @param {Payload} payload
   * @returns {RenderTask[]}
   */
  #updateText(payload) {
    this.slider.update(payload.slider ?? null);
    const selection = this.previews.selectContent(payload, this.slider.draftValue);
    const isDark = usesDarkTheme(this.element.parentElement ?? document.body);
    const content = isDark ? applyDarkTheme(selection.content, payload.dark) : selection.content;
    const colours = isDark ? applyDarkTheme(payload.colours, payload.dark) : payload.colours;
    for (const [role, colour] of Object.entries(colours)) this.element.style.setProperty(`--${role}`, colour);
    this.#header.update(content, payload, { colours, hint: selection.hint, isDragging: this.isDragging });

    const createSectionView = () =>
      new SectionView(this.#sectionContainer, this.updates, (preferSvgPreview) =>
        this.requestRender(preferSvgPreview),
      );
    resizeList(this.#sectionViews, content.sections.length, createSectionView);
    const context = {
      contentId: selection.contentId,
      colours,
      glossary: content.terms,
      preferSvgPreview: this.preferSvgPreview,
    };
    return content.sections.flatMap((section, index) =>
      this.#sectionViews[index].update(section, content, context),
    );
  }

  /**
   * Evaluating Plotly blocks the main thread, so the SVG previews are painted first.
   * @param {string} url
   */
  async #loadPlotlyAfterPaint(url) {
    await waitForPaint();
    try {
      await loadPlotly(url);
    } catch {
      return; // The SVG previews remain, and the next render retries.
    }
    await this.requestRender(this.preferSvgPreview);
  }
}
