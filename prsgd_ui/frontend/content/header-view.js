/** @import { Colours, PageContent, Payload } from "../payload.js" */
import { appendElement, resizeList } from "../dom.js";
import { GlossaryText } from "../glossary.js";

/** The headline, the settings in use and the progress bar. */
export class HeaderView {
  #headline;
  #headlineLead;
  #headlineRest;
  #details;
  #settingsDisclosure;
  #settingsList;
  #progressText;
  #progressFill;
  /** @type {GlossaryText[]} */
  #settingsItems = [];

  /** @param {Element} parent */
  constructor(parent) {
    this.#headline = appendElement(parent, "p", "headline");
    this.#headline.role = "status";
    this.#headlineLead = new GlossaryText(appendElement(this.#headline, "strong"));
    this.#headlineRest = new GlossaryText(appendElement(this.#headline, "span"));
    const statusRow = appendElement(parent, "div", "status");
    this.#details = appendElement(statusRow, "span", "details");
    this.#settingsDisclosure = appendElement(statusRow, "details", "settings");
    appendElement(this.#settingsDisclosure, "summary", "", "Settings in use");
    this.#settingsList = appendElement(this.#settingsDisclosure, "ul");
    this.#progressText = appendElement(statusRow, "span", "progress-text");
    this.#progressFill = appendElement(appendElement(parent, "div", "progress-bar"), "div");
  }

  /**
   * @param {PageContent} content
   * @param {Payload} payload
   * @param {{colours: Colours, hint: string, isDragging: boolean}} options
   */
  update({ verdict: headline, terms, details, settings }, { status, given }, { colours, hint, isDragging }) {
    this.#headline.style.borderLeftColor =
      headline.tone === "neutral" ? colours.grey : colours[headline.tone];
    this.#headline.hidden = !headline.lead;
    // The headline must not shrink during a drag, because that would shift the charts.
    this.#headline.style.minHeight = isDragging ? `${this.#headline.offsetHeight}px` : "";
    this.#headlineLead.update(headline.lead, terms);
    this.#headlineRest.update(headline.rest, terms);

    this.#details.textContent = [given, details].filter(Boolean).join(" · ");
    this.#settingsDisclosure.hidden = settings.length === 0;
    const createItem = () => new GlossaryText(appendElement(this.#settingsList, "li"));
    resizeList(this.#settingsItems, settings.length, createItem);
    for (const [index, text] of settings.entries()) this.#settingsItems[index].update(text, terms);

    this.#progressText.textContent = [hint, status.text].filter(Boolean).join(" · ");
    this.#progressFill.style.width = `${100 * status.fraction}%`;
    this.#progressFill.style.opacity = status.running ? "1" : "0";
  }
}
