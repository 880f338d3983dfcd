/** @import { ParameterSliderSpec } from "../payload.js" */
/** @import { UpdateTracker } from "./update-tracker.js" */
import { appendElement, appendRangeInput, resizeList } from "../dom.js";
import { GlossaryText, preventOperatorBreaks } from "../glossary.js";
import { findNearest } from "../numeric.js";
import { InputCommitter } from "./input-committer.js";

/** @type {Record<string, number | undefined>} */
const ARROW_DIRECTIONS = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 };
/** Beyond this fraction of the track, the threshold's label would overlap the upper range's label. */
const LABEL_OVERLAP_FRACTION = 0.62;

/**
 * Return the value after an arrow key: the next stop, which has a preview, or ten steps if there is none.
 * @param {Pick<ParameterSliderSpec, "stops" | "step">} spec
 * @param {number} value
 * @param {number} direction 1 or -1.
 * @param {boolean} singleStep Whether to move by one step and ignore the stops.
 */
export function getNextValue({ stops, step }, value, direction, singleStep) {
  if (singleStep) return value + direction * step;
  const remainingStops = stops.filter((stop) => direction * (stop - value) > 0);
  return remainingStops.length ? findNearest(remainingStops, value) : value + direction * step * 10;
}

/** The slider above the headline, which selects a preview during a drag and sends an update on release. */
export class ParameterSlider {
  /**
   * The value that the user selected, until the host acknowledges it.
   * @type {number | undefined}
   */
  draftValue;

  #updates;
  #onMove;
  #element;
  #title;
  #input;
  #output;
  #rangeLabelContainer;
  #tickContainer;
  #committer;
  /** @type {HTMLElement[]} */
  #rangeLabels = [];
  /** @type {HTMLElement[]} */
  #ticks = [];
  /** @type {ParameterSliderSpec | null} */
  #spec = null;

  /**
   * @param {Element} parent
   * @param {UpdateTracker} updates
   * @param {{onMove(): void, onActivate(): void}} callbacks `onActivate` runs on hover, focus or input.
   */
  constructor(parent, updates, { onMove, onActivate }) {
    this.#updates = updates;
    this.#onMove = onMove;
    this.#element = appendElement(parent, "div", "slider");
    this.#title = new GlossaryText(appendElement(this.#element, "div", "name"));
    const track = appendElement(this.#element, "div", "track");
    this.#rangeLabelContainer = appendElement(track, "div", "range-labels");
    this.#tickContainer = appendElement(track, "div", "ticks");
    this.#input = appendRangeInput(track);
    this.#output = appendElement(this.#element, "output");
    this.#committer = new InputCommitter(this.#input, () => {
      if (this.#spec && this.draftValue !== undefined)
        updates.sendUpdate({ [this.#spec.key]: this.draftValue });
    });
    this.#input.addEventListener("input", () => this.#selectValue(Number(this.#input.value)));
    this.#input.addEventListener("keydown", (event) => this.#handleKeyDown(event));
    for (const type of ["pointerenter", "focusin", "input"]) this.#element.addEventListener(type, onActivate);
  }

  /** Whether the slider is hovered, focused or being edited. */
  get isActive() {
    return this.#element.matches(":hover, :focus-within") || this.#committer.isEditing;
  }

  /** @param {ParameterSliderSpec | null} spec */
  update(spec) {
    this.#spec = spec;
    this.#element.hidden = !spec;
    const keepDraft = spec && (this.#committer.isEditing || this.#updates.isPending(spec.key));
    if (!keepDraft) this.draftValue = undefined;
    if (!spec) return;
    const [minimum, maximum] = spec.span;
    this.#input.min = String(minimum);
    this.#input.max = String(maximum);
    this.#input.step = String(spec.step);
    this.#input.ariaLabel = spec.title;
    const value = this.draftValue ?? spec.value;
    if (Number(this.#input.value) !== value) this.#input.value = String(value);
    this.#output.textContent = preventOperatorBreaks(`${spec.symbol} = ${value}`);
    this.#title.update(spec.title, { [spec.title]: spec.description });
    this.#updateTrack(spec);
  }

  /** @param {ParameterSliderSpec} spec */
  #updateTrack({ span: [minimum, maximum], mark: threshold, sides: labels, stops }) {
    /** @param {number} value */
    const getFraction = (value) => (value - minimum) / (maximum - minimum);
    const thresholdFraction = getFraction(threshold ?? minimum);
    this.#element.classList.toggle("has-threshold", threshold !== null);
    this.#element.style.setProperty("--threshold-position", `${100 * thresholdFraction}%`);

    resizeList(this.#rangeLabels, labels.length, () => appendElement(this.#rangeLabelContainer, "span"));
    for (const [index, label] of labels.entries()) this.#rangeLabels[index].textContent = label;
    this.#rangeLabels[labels.length - 1].hidden = thresholdFraction > LABEL_OVERLAP_FRACTION;

    resizeList(this.#ticks, stops.length, () => appendElement(this.#tickContainer, "i"));
    for (const [index, stop] of stops.entries())
      this.#ticks[index].style.left = `${100 * getFraction(stop)}%`;
  }

  /** @param {KeyboardEvent} event */
  #handleKeyDown(event) {
    const direction = ARROW_DIRECTIONS[event.key];
    if (!direction || !this.#spec || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.#committer.markChanged();
    this.#selectValue(getNextValue(this.#spec, Number(this.#input.value), direction, event.shiftKey));
  }

  /** @param {number} value */
  #selectValue(value) {
    this.#input.value = String(value);
    this.draftValue = Number(this.#input.value); // The input clamps the value and rounds it to a step.
    this.#onMove();
  }
}
