/** @import { PageContent, Payload } from "../../prsgd_ui/frontend/payload.js" */
import assert from "node:assert/strict";
import { test } from "node:test";
import { PreviewCache } from "../../prsgd_ui/frontend/content/preview-cache.js";

/**
 * @param {string} details Identifies the content in assertions.
 * @returns {PageContent}
 */
function makeContent(details) {
  return {
    verdict: { lead: "", rest: "", tone: "neutral" },
    details,
    settings: [],
    terms: {},
    sections: [],
    answers: true,
  };
}

/**
 * @param {{value?: number, threshold?: number | null, running?: boolean, error?: string}} options
 * @returns {Payload}
 */
function makePayload({ value = 0.6, threshold = 0.81, running = false, error = "" } = {}) {
  return {
    colours: { ink: "", grey: "", grid: "", paper: "", holds: "", fails: "" },
    dark: {},
    board: makeContent("host"),
    status: { running, fraction: 1, text: error },
    view: "view",
    family: "family",
    slider: {
      key: "beta",
      symbol: "β",
      title: "",
      description: "",
      span: [0, 2],
      step: 0.01,
      value,
      stops: [],
      mark: threshold,
      sides: ["", "", ""],
    },
    previews: [0.5, 0.8, 1.1].map((stop) => ({ value: stop, board: makeContent(String(stop)) })),
  };
}

/**
 * @param {Payload} payload
 * @param {number} [draftValue]
 */
function getSelectedName(payload, draftValue) {
  const cache = new PreviewCache();
  cache.store(payload);
  return cache.selectContent(payload, draftValue).content.details;
}

test("a drag selects the nearest preview on its side of the threshold", () => {
  assert.equal(getSelectedName(makePayload(), 0.85), "1.1");
  assert.equal(getSelectedName(makePayload(), 0.81), "0.8");
});

test("a hidden threshold does not affect the selection", () => {
  assert.equal(getSelectedName(makePayload({ threshold: null }), 0.85), "0.8");
});

test("the host's content is selected and cached only after its simulation succeeds", () => {
  assert.equal(getSelectedName(makePayload()), "host");
  assert.equal(getSelectedName(makePayload(), 0.61), "host");
  assert.equal(getSelectedName(makePayload({ running: true })), "0.5");
  assert.equal(getSelectedName(makePayload({ error: "Failed." }), 0.61), "0.5");
});

test("previews persist until another setting changes", () => {
  const cache = new PreviewCache();
  cache.store(makePayload());
  cache.store({ ...makePayload({ value: 1 }), previews: [] });
  assert.equal(cache.hasPreviews, true);
  cache.store({ ...makePayload(), previews: [], family: "other" });
  assert.equal(cache.hasPreviews, false);
});
