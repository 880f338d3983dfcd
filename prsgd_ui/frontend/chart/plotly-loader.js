import { loadScript } from "../dom.js";

/** @type {Promise<void> | undefined} */
let loadPromise;

/**
 * Load Plotly's script once. After a failure, the next call retries.
 * @param {string} url
 */
export function loadPlotly(url) {
  loadPromise ??= loadScript(document.createElement("script"), url).catch((error) => {
    loadPromise = undefined;
    throw error;
  });
  return loadPromise;
}
