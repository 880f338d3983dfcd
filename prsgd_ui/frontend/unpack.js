/**
 * Invert `packed` in framework/previews.py.
 *
 * `{"$": k}` refers to `parts[k]`, which precedes every part that refers to it, and the last part is the
 * root. References are resolved in place, so repeated parts are shared and must not be mutated.
 * @param {unknown[]} parts
 * @returns {unknown}
 */
export function unpack(parts) {
  /**
   * @param {unknown} value
   * @returns {unknown}
   */
  function resolveReferences(value) {
    if (value === null || typeof value !== "object") return value;
    if ("$" in value) return parts[Number(value.$)];
    // Python writes no references inside an array that starts with a number.
    if (Array.isArray(value) && typeof value[0] === "number") return value;
    const container = /** @type {Record<string, unknown>} */ (value);
    for (const key of Object.keys(container)) container[key] = resolveReferences(container[key]);
    return container;
  }
  return parts.map(resolveReferences).at(-1);
}
