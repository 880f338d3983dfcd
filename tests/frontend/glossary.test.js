import assert from "node:assert/strict";
import { test } from "node:test";
import { splitAtTerms } from "../../prsgd_ui/frontend/glossary.js";

/**
 * @param {string} text
 * @param {Record<string, string>} glossary
 */
function getMarkedTerms(text, glossary) {
  const segments = splitAtTerms(text, glossary);
  assert.equal(segments.map((segment) => segment.text).join(""), text);
  return segments.filter((segment) => segment.definition).map((segment) => segment.text);
}

test("only the first term for each definition is marked", () => {
  assert.deepEqual(getMarkedTerms("gain, gains, gain", { gain: "weight", gains: "weight" }), ["gain"]);
});

test("the longest whole-word term is marked", () => {
  const glossary = { step: "a", "step size": "b", K: "c" };
  assert.deepEqual(getMarkedTerms("The step size, OK, K′, steps", glossary), ["step size"]);
});

test("regular expression syntax in a term is literal", () => {
  assert.deepEqual(getMarkedTerms("x* and (α+1)/2", { "x*": "a", "(α+1)/2": "b" }), ["x*", "(α+1)/2"]);
});

test("an equation has no breaking spaces", () => {
  assert.deepEqual(splitAtTerms("at n = 5 ± 1", {}), [{ text: "at n\u00a0=\u00a05\u00a0±\u00a01" }]);
});
