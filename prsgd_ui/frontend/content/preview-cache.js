/** @import { PageContent, Payload } from "../payload.js" */
import { findNearest } from "../numeric.js";

/** Finished page contents whose settings differ only in the parameter slider's value. */
export class PreviewCache {
  /** @type {Map<number, PageContent>} */
  #contentByValue = new Map();
  /** @type {string | undefined} */
  #familyId;

  get hasPreviews() {
    return this.#contentByValue.size > 0;
  }

  /**
   * Store the payload's previews and finished content. A change to any other setting clears the cache.
   * @param {Payload} payload
   */
  store({ family, slider, status, previews = [], board: content }) {
    if (family !== this.#familyId) {
      this.#familyId = family;
      this.#contentByValue.clear();
    }
    for (const preview of previews) this.#contentByValue.set(preview.value, preview.board);
    const hasSucceeded = !status.running && !status.text;
    if (this.hasPreviews && slider && hasSucceeded) this.#contentByValue.set(slider.value, content);
  }

  /**
   * Return the payload's content if it is finished and matches the slider. Otherwise return the cached
   * content nearest to the slider's value, on the same side of the threshold if possible.
   * @param {Payload} payload
   * @param {number | undefined} draftValue
   * @returns {{content: PageContent, contentId: string, hint: string}}
   */
  selectContent({ slider, status, view, board }, draftValue) {
    const hostContent = { content: board, contentId: view, hint: "" };
    if (!slider || !this.hasPreviews) return hostContent;
    const target = draftValue ?? slider.value;
    if (target === slider.value && !status.running) return hostContent;

    /** @param {number} value */
    const isAboveThreshold = (value) => slider.mark !== null && value > slider.mark;
    const values = [...this.#contentByValue.keys()];
    const sameSideValues = values.filter((value) => isAboveThreshold(value) === isAboveThreshold(target));
    const value = findNearest(sameSideValues.length ? sameSideValues : values, target);
    return {
      content: /** @type {PageContent} */ (this.#contentByValue.get(value)),
      contentId: `${this.#familyId} ${value}`,
      hint: value === target ? "" : `Showing the nearest finished run, ${slider.symbol} = ${value}`,
    };
  }
}
