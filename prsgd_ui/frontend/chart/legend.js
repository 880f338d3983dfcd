// A chart's legend, and the labels at the ends of its lines.

/** @import { LegendEntry } from "../payload.js" */
/** @import { RangedLayout } from "../plotly.js" */
/** @import { Box } from "./scales.js" */
import { appendElement, appendSvgElement } from "../dom.js";
import { preventOperatorBreaks } from "../glossary.js";
import { clamp } from "../numeric.js";
import { getAxisFraction } from "./scales.js";

/**
 * Maps a legend entry's `mark` to a Plotly marker symbol.
 * @type {Record<string, string | undefined>}
 */
export const MARKER_SYMBOLS = { dots: "circle", rings: "circle-open", crosses: "x" };
/** @type {Record<string, string | undefined>} */
const SWATCH_DASH_ARRAYS = { dash: "6 3", dot: "2 3", dashdot: "6 3 2 3" };
const LABEL_GAP_PX = 2;
const RELAXATION_PASS_COUNT = 20;

/**
 * @param {Element} parent
 * @param {LegendEntry} entry
 */
function appendSwatch(parent, { colour, mark }) {
  const width = MARKER_SYMBOLS[mark] ? 12 : 22;
  const attributes = { width, height: 12, stroke: colour, "stroke-width": 2, "aria-hidden": true };
  const svg = appendSvgElement(parent, "svg", attributes);
  if (mark === "dots") appendSvgElement(svg, "circle", { cx: 6, cy: 6, r: 3, fill: colour });
  else if (mark === "rings") appendSvgElement(svg, "circle", { cx: 6, cy: 6, r: 4.5, fill: "none" });
  else if (mark === "crosses") appendSvgElement(svg, "path", { d: "M3 3L9 9M9 3L3 9" });
  else
    appendSvgElement(svg, "path", { d: "M0 6H22", "stroke-dasharray": SWATCH_DASH_ARRAYS[mark] ?? "none" });
}

/**
 * Adjust each `centreY` in place, so that the labels do not overlap and stay between 0 and `bottom`.
 * @param {{centreY: number, height: number}[]} labels
 * @param {number} bottom
 */
export function separateLabels(labels, bottom) {
  const sortedLabels = labels.toSorted((first, second) => first.centreY - second.centreY);
  for (let pass = 0; pass < RELAXATION_PASS_COUNT; pass++) {
    for (const [index, label] of sortedLabels.entries()) {
      if (index > 0) {
        const previous = sortedLabels[index - 1];
        const minimumDistance = (previous.height + label.height) / 2 + LABEL_GAP_PX;
        const overlap = Math.max(0, minimumDistance - (label.centreY - previous.centreY));
        previous.centreY -= overlap / 2;
        label.centreY += overlap / 2;
      }
      label.centreY = clamp(label.centreY, label.height / 2, bottom - label.height / 4);
    }
  }
}

export class Legend {
  #legendElement;
  #labelLayer;
  /** @type {{element: HTMLElement, x: number, y: number}[]} */
  #lineLabels = [];

  /**
   * @param {HTMLElement} legendElement
   * @param {HTMLElement} labelLayer The container of the line labels, which overlays the plot.
   */
  constructor(legendElement, labelLayer) {
    this.#legendElement = legendElement;
    this.#labelLayer = labelLayer;
  }

  /** @param {LegendEntry[]} entries */
  update(entries) {
    this.#legendElement.replaceChildren();
    this.#labelLayer.replaceChildren();
    this.#lineLabels = [];
    for (const entry of entries) {
      if (entry.end) {
        const element = appendElement(this.#labelLayer, "span", "", preventOperatorBreaks(entry.label));
        element.style.color = entry.colour;
        const [x, y] = entry.end;
        this.#lineLabels.push({ element, x, y });
      } else {
        const item = appendElement(this.#legendElement, "span");
        appendSwatch(item, entry);
        item.append(entry.label);
      }
    }
  }

  /**
   * @param {RangedLayout} layout
   * @param {Box} box
   */
  positionLineLabels({ xaxis, yaxis }, box) {
    const bottom = box.top + box.height;
    const labels = this.#lineLabels.map(({ element, x, y }) => ({
      element,
      height: element.offsetHeight,
      left: box.left + clamp(getAxisFraction(xaxis, x), 0, 1) * box.width + 5,
      centreY: bottom - clamp(getAxisFraction(yaxis, y), 0, 1) * box.height,
    }));
    separateLabels(labels, bottom);
    for (const { element, left, centreY, height } of labels) {
      element.style.left = `${left}px`;
      element.style.top = `${centreY - height / 2}px`;
    }
  }
}
