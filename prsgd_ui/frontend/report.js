// Entry point of the single-file HTML report (export/html_report.py).

/** @import { Payload } from "./payload.js" */
import { PageContentView } from "./content/page-content-view.js";
import { getElement } from "./dom.js";

/** @param {Payload} payload */
export function renderReport(payload) {
  return new PageContentView(getElement("main")).update(payload);
}
