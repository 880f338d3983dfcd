/** @import { Chart, Colours, FrameSliderSpec, Glossary, SettingValues } from "../payload.js" */
/** @import { Layout, PlotElement, Plotly, RangedLayout } from "../plotly.js" */
/** @import { FramedChart } from "./layout.js" */
/** @import { Box } from "./scales.js" */
import { appendElement, appendSvgElement, isInViewport } from "../dom.js";
import { GlossaryText } from "../glossary.js";
import { downloadChartImage } from "./image-export.js";
import { applyFrame, applyGuideVisibility, buildLayout } from "./layout.js";
import { Legend } from "./legend.js";
import { fitAxisRanges, getPlotBox, hasVisibleData } from "./scales.js";
import { canRenderSvgPreview, renderSvgAxes, renderSvgPreview } from "./svg-preview.js";

/**
 * @typedef {object} RenderContext
 * @property {string} contentId Identifies the page settings that the content belongs to.
 * @property {Colours} colours
 * @property {Glossary} glossary
 * @property {boolean} preferSvgPreview Whether to bypass Plotly where possible.
 */

/**
 * @typedef {object} ChartCallbacks
 * @property {() => void} requestRender
 * @property {(values: SettingValues) => void} sendUpdate
 */

const PLOTLY_CONFIG = { displayModeBar: false, doubleClick: false, showTips: false };
/** @type {WeakMap<Chart, string>} */
const signatureCache = new WeakMap();

/** @param {Chart} chart */
function getSignature(chart) {
  const signature = signatureCache.get(chart) ?? JSON.stringify(chart);
  signatureCache.set(chart, signature);
  return signature;
}

/** One figure: its plot, legend, note and buttons. */
export class ChartView {
  element;
  /**
   * The input of the last render.
   * @type {{chart: FramedChart, colours: Colours} | undefined}
   */
  rendered;

  #callbacks;
  #title;
  #note;
  #legend;
  #plotContainer;
  #svgPreview;
  #resetZoomButton;
  #saveButtons;
  #guidesButton;
  #resizeObserver = new ResizeObserver(() => this.#resizePlot());

  /** @type {PlotElement | undefined} */
  #plot;
  /** @type {{layout: RangedLayout, box: Box} | undefined} */
  #geometry;
  #contentId = "";
  #chartSignature = "";
  #optionsSignature = "";
  #axesSignature = "";
  #zoomCheckedSignature = "";
  #plotSize = "";
  /** Incremented to make Plotly discard the user's zoom. */
  #zoomRevision = 0;
  #isZoomed = false;
  #showGuides = false;
  #isSvgPreview = false;

  /**
   * @param {Element} parent
   * @param {ChartCallbacks} callbacks
   */
  constructor(parent, callbacks) {
    this.#callbacks = callbacks;
    this.element = appendElement(parent, "figure");
    const caption = appendElement(this.element, "figcaption");
    this.#title = new GlossaryText(appendElement(caption, "span", "title"));
    this.#resetZoomButton = appendElement(caption, "button", "reset-zoom", "Reset zoom");
    this.#resetZoomButton.addEventListener("click", () => this.#resetZoom());
    this.#saveButtons = /** @type {const} */ (["svg", "png"]).map((format) => {
      const button = appendElement(caption, "button", "save", format.toUpperCase());
      button.addEventListener("click", () => this.#saveImage(format));
      return button;
    });

    const plotArea = appendElement(this.element, "div", "plot-area");
    this.#plotContainer = appendElement(plotArea, "div", "plot");
    this.#plotContainer.role = "img";
    this.#plotContainer.addEventListener("mousedown", (event) => this.#handleMouseDown(event), true);
    this.#resizeObserver.observe(this.#plotContainer);
    this.#svgPreview = appendSvgElement(plotArea, "svg", { class: "svg-preview", "aria-hidden": true });
    const labelLayer = appendElement(plotArea, "div", "labels");

    this.#guidesButton = appendElement(this.element, "button", "guides", "More guides");
    this.#guidesButton.hidden = true;
    this.#guidesButton.addEventListener("click", () => {
      this.#setShowGuides(!this.#showGuides);
      callbacks.requestRender();
    });
    this.#legend = new Legend(appendElement(this.element, "div", "chart-legend"), labelLayer);
    this.#note = new GlossaryText(appendElement(this.element, "p", "note"));
    this.#setZoomed(false);
    this.#setShowGuides(false);
  }

  isVisible() {
    return isInViewport(this.#plotContainer);
  }

  /**
   * Dim the figure if it shows other settings. Return a function that renders `chart`, unless it is current.
   * @param {Chart} chart
   * @param {FrameSliderSpec | null} frameSlider
   * @param {number} frameIndex
   * @param {RenderContext} context
   * @returns {(() => Promise<void>) | undefined}
   */
  prepareRender(chart, frameSlider, frameIndex, context) {
    const chartSignature = getSignature(chart);
    const optionsSignature = [
      context.colours.ink,
      chart.frames.length ? frameIndex : 0,
      this.#showGuides,
      this.#zoomRevision,
    ].join();
    const isSameChart = chartSignature === this.#chartSignature;
    if (isSameChart) this.#setContentId(context.contentId);
    this.element.classList.toggle("stale", this.#contentId !== context.contentId);
    const needsPlotly = this.#isSvgPreview && !context.preferSvgPreview;
    if (isSameChart && optionsSignature === this.#optionsSignature && !needsPlotly) return undefined;
    return () => {
      this.#chartSignature = chartSignature;
      this.#optionsSignature = optionsSignature;
      this.#setContentId(context.contentId);
      this.element.classList.remove("stale");
      return this.#render(applyFrame(chart, frameSlider, frameIndex), context);
    };
  }

  /** Reset the zoom if new data lies entirely outside it. */
  resetZoomIfEmpty() {
    if (!this.#isZoomed || !this.#plot || this.#zoomCheckedSignature === this.#chartSignature) return;
    if (!hasVisibleData(this.#plot.layout, this.#plot.data)) this.#resetZoom();
    this.#zoomCheckedSignature = this.#chartSignature;
  }

  remove() {
    this.#resizeObserver.disconnect();
    if (this.#plot) window.Plotly?.purge(this.#plot);
    this.element.remove();
  }

  /**
   * @param {FramedChart} fullChart
   * @param {RenderContext} context
   */
  async #render(fullChart, { colours, glossary, preferSvgPreview }) {
    if (fullChart.name !== this.rendered?.chart.name) {
      this.#setZoomed(false);
      this.#setShowGuides(false);
    }
    const hasGuides = fullChart.key.some((entry) => entry.extra);
    this.#guidesButton.hidden = !hasGuides;
    const chart = applyGuideVisibility(fullChart, hasGuides && this.#showGuides);
    this.rendered = { chart, colours };
    this.#updateText(chart, glossary);
    this.#svgPreview.replaceChildren();

    const layout = buildLayout(chart, colours, innerWidth > 1700 ? 16 : 13);
    layout.uirevision = `${chart.name} ${this.#zoomRevision}`;
    // The y range is excluded: an SVG preview keeps the current one, so that the axis is steady in a drag.
    const axesSignature = JSON.stringify({ ...layout, yaxis: [layout.yaxis.type, layout.yaxis.title] });
    const plotly = window.Plotly;
    if (!plotly) {
      await this.#renderWithoutPlotly(chart, layout);
    } else if (
      preferSvgPreview &&
      axesSignature === this.#axesSignature &&
      this.#geometry &&
      canRenderSvgPreview(this.#geometry.layout, chart.data)
    ) {
      this.#setSvgPreview(true);
      await this.#renderSvgMarks(chart, this.#geometry.layout, this.#geometry.box);
    } else {
      this.#axesSignature = axesSignature;
      await this.#renderWithPlotly(plotly, chart, layout);
    }
  }

  /**
   * @param {Chart} chart
   * @param {Glossary} glossary
   */
  #updateText(chart, glossary) {
    this.element.dataset.name = chart.name;
    this.element.classList.toggle("labelled", chart.labelled);
    this.#title.update(chart.title, glossary);
    this.#plotContainer.ariaLabel = chart.title;
    for (const button of this.#saveButtons) {
      button.title = `Save “${chart.title}” as ${button.textContent}`;
      button.ariaLabel = button.title;
    }
    this.#note.update(chart.note, glossary);
    this.#legend.update(chart.key);
  }

  /**
   * @param {Chart} chart
   * @param {Layout} layout
   */
  async #renderWithoutPlotly(chart, layout) {
    this.#setSvgPreview(true);
    const box = getPlotBox(this.#plotContainer, layout);
    const rangedLayout = fitAxisRanges(layout, chart.data, box);
    if (!canRenderSvgPreview(rangedLayout, chart.data)) return;
    renderSvgAxes(this.#svgPreview, rangedLayout, box);
    await this.#renderSvgMarks(chart, rangedLayout, box);
  }

  /**
   * @param {Chart} chart
   * @param {RangedLayout} layout
   * @param {Box} box
   */
  async #renderSvgMarks(chart, layout, box) {
    renderSvgPreview(this.#svgPreview, layout, box, chart.data);
    // Let the other charts write to the DOM first, so that measuring all the labels forces one reflow.
    await Promise.resolve();
    this.#legend.positionLineLabels(layout, box);
  }

  /**
   * @param {Plotly} plotly
   * @param {Chart} chart
   * @param {Layout} layout
   */
  async #renderWithPlotly(plotly, chart, layout) {
    this.#setSvgPreview(false);
    this.#plotSize = this.#measurePlotSize();
    const plot = await plotly.react(this.#plotContainer, structuredClone(chart.data), layout, PLOTLY_CONFIG);
    this.#plot = plot;
    this.#updateGeometry(plot);
    plot.removeAllListeners("plotly_relayout");
    plot.on("plotly_relayout", (change) => {
      if (Object.keys(change).some((attribute) => attribute.includes("range["))) this.#setZoomed(true);
      this.#updateGeometry(plot);
    });
    plot.removeAllListeners("plotly_click");
    if (chart.click) {
      const [xSetting, ySetting] = chart.click;
      plot.on("plotly_click", ({ points: [{ x, y }] }) => {
        this.#callbacks.sendUpdate({ [xSetting]: x, [ySetting]: y });
      });
    }
  }

  /** @param {PlotElement} plot */
  #updateGeometry(plot) {
    this.#geometry = { layout: plot.layout, box: getPlotBox(plot, plot.layout) };
    this.#legend.positionLineLabels(this.#geometry.layout, this.#geometry.box);
  }

  #measurePlotSize() {
    return `${this.#plotContainer.offsetWidth} ${this.#plotContainer.offsetHeight}`;
  }

  #resizePlot() {
    if (!this.#plot?.offsetWidth || this.#measurePlotSize() === this.#plotSize) return;
    this.#plotSize = this.#measurePlotSize();
    window.Plotly?.Plots.resize(this.#plot);
  }

  /**
   * Use the browser's click count, because Plotly misses a double-click that closely follows a drag.
   * @param {MouseEvent} event
   */
  #handleMouseDown(event) {
    if (event.detail !== 2) return;
    event.stopPropagation();
    this.#resetZoom();
  }

  #resetZoom() {
    this.#zoomRevision += 1;
    this.#setZoomed(false);
    this.#callbacks.requestRender();
  }

  /** @param {"svg" | "png"} format */
  #saveImage(format) {
    if (!this.rendered || !this.#plot) return;
    downloadChartImage(this.rendered.chart, this.rendered.colours, this.#plot.layout, format);
  }

  /** @param {string} contentId */
  #setContentId(contentId) {
    this.#contentId = contentId;
    this.element.dataset.view = contentId; // Observed by benchmarks/page_latency.py.
  }

  /** @param {boolean} isZoomed */
  #setZoomed(isZoomed) {
    this.#isZoomed = isZoomed;
    this.#resetZoomButton.hidden = !isZoomed;
  }

  /** @param {boolean} showGuides */
  #setShowGuides(showGuides) {
    this.#showGuides = showGuides;
    this.#guidesButton.ariaPressed = String(showGuides);
  }

  /** @param {boolean} isSvgPreview */
  #setSvgPreview(isSvgPreview) {
    this.#isSvgPreview = isSvgPreview;
    this.element.classList.toggle("previewing", isSvgPreview);
  }
}
