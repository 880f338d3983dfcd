// DOM helpers. Text is assigned through textContent, so it is never parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function appendElement(parent, tag, className = "", text = "") {
  const element = document.createElement(tag);
  element.className = className;
  element.textContent = text;
  return parent.appendChild(element);
}

/**
 * @param {Element} parent
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number | boolean>} attributes
 */
export function appendSvgElement(parent, tag, attributes) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return parent.appendChild(element);
}

/** @param {Element} parent */
export function appendRangeInput(parent) {
  const input = appendElement(parent, "input");
  input.type = "range";
  return input;
}

/**
 * Return the first element that matches `selector`, or throw if there is none.
 * @param {string} selector
 */
export function getElement(selector) {
  const element = document.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`No element matches the selector ${selector}.`);
  return element;
}

/**
 * Grow or shrink `items` in place. Existing items are reused, which preserves zoom and focus.
 * @template {{remove(): void}} Item
 * @param {Item[]} items
 * @param {number} length
 * @param {() => Item} createItem
 */
export function resizeList(items, length, createItem) {
  for (const item of items.splice(length)) item.remove();
  while (items.length < length) items.push(createItem());
}

/**
 * Whether at least a fifth of the element's height is in the viewport.
 * @param {Element} element
 */
export function isInViewport(element) {
  const { top, bottom, height } = element.getBoundingClientRect();
  return bottom > height / 5 && top < innerHeight - height / 5;
}

/**
 * Resolve after the next paint, or immediately in a hidden tab, where no frames are painted.
 * @returns {Promise<void>}
 */
export function waitForPaint() {
  if (document.hidden) return Promise.resolve();
  return new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}

/**
 * Append `script` to the document's head, and resolve once it has run.
 * @param {HTMLScriptElement} script
 * @param {string} url
 * @returns {Promise<void>}
 */
export function loadScript(script, url) {
  return new Promise((resolve, reject) => {
    script.src = url;
    script.addEventListener("load", () => resolve());
    script.addEventListener("error", () => reject(new Error(`Failed to load the script ${url}.`)));
    document.head.append(script);
  });
}
