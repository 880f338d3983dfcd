/**
 * Return the first item that minimises `getCost`. `items` must not be empty.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => number} getCost
 */
export function findMinimum(items, getCost) {
  return items.reduce((best, item) => (getCost(item) < getCost(best) ? item : best));
}

/**
 * @param {number[]} values
 * @param {number} target
 */
export function findNearest(values, target) {
  return findMinimum(values, (value) => Math.abs(value - target));
}

/**
 * If the bounds cross, `maximum` takes precedence.
 * @param {number} value
 * @param {number} minimum
 * @param {number} maximum
 */
export function clamp(value, minimum, maximum) {
  return Math.min(maximum, Math.max(minimum, value));
}
