/** @import { RenderContext } from "../chart/chart-view.js" */
/** @import { UpdateTracker } from "../controls/update-tracker.js" */
/** @import { PageContent, Section } from "../payload.js" */
import { ChartView } from "../chart/chart-view.js";
import { FrameSlider } from "../controls/frame-slider.js";
import { appendElement, getElement, resizeList } from "../dom.js";
import { GlossaryText, preventOperatorBreaks } from "../glossary.js";

/** @typedef {{chartView: ChartView, render(): Promise<void>}} RenderTask */

/**
 * Append a link that scrolls to a fragment without changing the URL, which would rerun Streamlit's script.
 * @param {Element} parent
 */
function appendLink(parent) {
  const link = appendElement(parent, "a");
  link.addEventListener("click", (event) => {
    const href = link.getAttribute("href");
    if (!href?.startsWith("#")) return;
    event.preventDefault();
    getElement(href).scrollIntoView();
  });
  return link;
}

/** One section: its heading, text, links, frame slider, charts and table. */
export class SectionView {
  /** @type {ChartView[]} */
  chartViews = [];

  #element;
  #heading;
  #text;
  #linkContainer;
  #frameSlider;
  #table;
  #createChartView;
  /** @type {HTMLAnchorElement[]} */
  #links = [];
  /** @type {Section | undefined} */
  #section;

  /**
   * @param {Element} parent
   * @param {UpdateTracker} updates
   * @param {(preferSvgPreview: boolean) => void} requestRender
   */
  constructor(parent, updates, requestRender) {
    this.#element = appendElement(parent, "section");
    const header = appendElement(this.#element, "div", "section-header");
    this.#heading = appendElement(header, "h2");
    this.#text = new GlossaryText(appendElement(header, "p", "text"));
    this.#linkContainer = appendElement(header, "p", "links");
    this.#frameSlider = new FrameSlider(header, updates, () => requestRender(true));
    const chartContainer = appendElement(this.#element, "div", "charts");
    this.#table = appendElement(appendElement(this.#element, "div", "table"), "table");
    this.#createChartView = () =>
      new ChartView(chartContainer, {
        requestRender: () => requestRender(false),
        sendUpdate: (values) => updates.sendUpdate(values),
      });
  }

  /**
   * Update everything except the charts, and return a task for each chart that is out of date.
   * @param {Section} section
   * @param {PageContent} content
   * @param {RenderContext} context
   * @returns {RenderTask[]}
   */
  update(section, content, context) {
    if (section !== this.#section) this.#setSection(section, content);
    resizeList(this.chartViews, section.charts.length, this.#createChartView);
    return section.charts.flatMap((chart, index) => {
      const chartView = this.chartViews[index];
      const renderChart = chartView.prepareRender(
        chart,
        section.scrubber,
        this.#frameSlider.frameIndex,
        context,
      );
      if (!renderChart) return [];
      const render = async () => {
        await renderChart();
        if (chart.frames.length && window.Plotly) this.#frameSlider.scheduleAutoplay(chartView.element);
      };
      return [{ chartView, render }];
    });
  }

  remove() {
    for (const chartView of this.chartViews) chartView.remove();
    this.#element.remove();
  }

  /**
   * @param {Section} section
   * @param {PageContent} content
   */
  #setSection(section, { answers, terms }) {
    this.#section = section;
    const [chartMinWidth, chartHeight] = section.size;
    this.#element.id = section.anchor;
    this.#element.classList.toggle("side-by-side", section.beside);
    this.#element.style.setProperty("--chart-min-width", chartMinWidth);
    this.#element.style.setProperty("--chart-height", chartHeight);
    this.#heading.textContent = section.heading;
    this.#text.update(section.text, terms);
    this.#updateLinks(Object.entries(section.links), answers);
    this.#updateTable(section.table);
    this.#frameSlider.update(section.scrubber);
  }

  /**
   * @param {[label: string, href: string][]} links
   * @param {boolean} showAnswers
   */
  #updateLinks(links, showAnswers) {
    resizeList(this.#links, links.length, () => appendLink(this.#linkContainer));
    for (const [index, [label, href]] of links.entries()) {
      this.#links[index].textContent = label;
      this.#links[index].href = showAnswers || !href.includes("?") ? href : `${href}&answers=0`;
    }
  }

  /** @param {string[][]} rows */
  #updateTable(rows) {
    const [columnNames = []] = rows;
    this.#table.replaceChildren();
    this.#table.style.setProperty("--column-count", String(columnNames.length));
    this.#table.classList.toggle("wide", columnNames.length > 2);
    for (const [rowIndex, cells] of rows.entries()) {
      const row = appendElement(this.#table, "tr");
      for (const [columnIndex, text] of cells.entries()) {
        const cell = appendElement(row, rowIndex === 0 ? "th" : "td", "", preventOperatorBreaks(text));
        cell.dataset.label = columnNames[columnIndex];
      }
    }
  }
}
