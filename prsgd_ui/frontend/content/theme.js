/** @type {WeakMap<object, unknown>} */
const darkCopies = new WeakMap();

/**
 * Whether `element` has light text, which implies a dark background.
 * @param {Element} element
 */
export function usesDarkTheme(element) {
  const [red, green, blue] = (getComputedStyle(element).color.match(/[\d.]+/g) ?? []).map(Number);
  return red + green + blue >= 3 * 128;
}

/**
 * Return a cached deep copy of `value` with its colours replaced. Labels are never treated as colours.
 * @template {object} Value
 * @param {Value} value
 * @param {Record<string, string>} darkColours Maps each light-theme colour to its replacement.
 * @returns {Value}
 */
export function applyDarkTheme(value, darkColours) {
  if (!darkCopies.has(value)) {
    const copy = JSON.parse(JSON.stringify(value), (key, item) => {
      const isColour = typeof item === "string" && key !== "label" && Object.hasOwn(darkColours, item);
      return isColour ? darkColours[item] : item;
    });
    darkCopies.set(value, copy);
  }
  return /** @type {Value} */ (darkCopies.get(value));
}
