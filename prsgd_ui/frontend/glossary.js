// Glossary terms, which show their definitions on hover, focus or touch.

/** @import { Glossary } from "./payload.js" */
import { appendElement } from "./dom.js";

/**
 * Use no-break spaces around "=" and "±".
 * @param {string} text
 */
export function preventOperatorBreaks(text) {
  return text.replace(/ ([=±]) /g, "\u00a0$1\u00a0");
}

/**
 * Return the glossary's terms that occur in `text`, longest first.
 * @param {string} text
 * @param {Glossary} glossary
 */
function findTerms(text, glossary) {
  return Object.keys(glossary)
    .filter((term) => text.includes(term))
    .sort((first, second) => second.length - first.length);
}

/**
 * Split `text` into segments. The first whole-word term for each definition carries that definition.
 * @param {string} text
 * @param {Glossary} glossary
 * @returns {{text: string, definition?: string}[]}
 */
export function splitAtTerms(text, glossary) {
  const alternatives = findTerms(text, glossary)
    .map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .join("|");
  const displayText = preventOperatorBreaks(text);
  if (!alternatives) return [{ text: displayText }];
  const pattern = new RegExp(`(^|[^\\p{L}])(${alternatives})(?![\\p{L}′])`, "u");
  const usedDefinitions = new Set();
  // With two capture groups, split() returns text, delimiter, term, text, delimiter, term, and so on.
  return displayText.split(pattern).map((segment, index) => {
    const isTerm = index % 3 === 2;
    if (!isTerm || usedDefinitions.has(glossary[segment])) return { text: segment };
    usedDefinitions.add(glossary[segment]);
    return { text: segment, definition: glossary[segment] };
  });
}

/**
 * @param {Element} parent
 * @param {string} text
 * @param {string} definition
 */
export function appendTerm(parent, text, definition) {
  const term = appendElement(parent, "span", "term", text);
  term.tabIndex = 0;
  term.setAttribute("aria-description", definition);
}

/** The text of one element, with its glossary terms marked. */
export class GlossaryText {
  #element;
  #renderedSignature = "";

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
  }

  /**
   * @param {string} text
   * @param {Glossary} glossary
   */
  update(text, glossary) {
    const signature = JSON.stringify([text, findTerms(text, glossary)]);
    if (signature === this.#renderedSignature) return; // Replacing a focused term would blur it.
    this.#renderedSignature = signature;
    this.#element.replaceChildren();
    for (const segment of splitAtTerms(text, glossary)) {
      if (segment.definition === undefined) this.#element.append(segment.text);
      else appendTerm(this.#element, segment.text, segment.definition);
    }
  }

  remove() {
    this.#element.remove();
  }
}

/**
 * Add one tooltip that serves every term inside `root`.
 * @param {HTMLElement} root
 */
export function attachTooltip(root) {
  const tooltip = appendElement(root, "div", "tooltip");
  tooltip.hidden = true;
  tooltip.role = "tooltip";

  function hideTooltip() {
    tooltip.hidden = true;
  }

  /** @param {Event} event */
  function updateTooltip({ target }) {
    const term = target instanceof Element ? target.closest(".term") : null;
    tooltip.hidden = !term;
    if (!term) return;
    tooltip.textContent = term.getAttribute("aria-description");
    const termRect = term.getClientRects()[0];
    const rootRect = root.getBoundingClientRect();
    const left = Math.min(termRect.left - rootRect.left, rootRect.width - tooltip.offsetWidth);
    tooltip.style.left = `${Math.max(0, left)}px`;
    const fitsBelow = termRect.bottom + tooltip.offsetHeight + 6 < innerHeight;
    const top = fitsBelow ? termRect.bottom + 4 : termRect.top - tooltip.offsetHeight - 4;
    tooltip.style.top = `${top - rootRect.top}px`;
  }

  for (const type of ["pointerover", "focusin", "click"]) root.addEventListener(type, updateTooltip);
  root.addEventListener("focusout", hideTooltip);
  root.addEventListener("pointerleave", ({ pointerType }) => {
    if (pointerType === "mouse") hideTooltip();
  });
  root.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") hideTooltip();
  });
}
