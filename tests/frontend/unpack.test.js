// tests/test_frontend.py checks unpack against the output of Python's packed().

import assert from "node:assert/strict";
import { test } from "node:test";
import { unpack } from "../../prsgd_ui/frontend/unpack.js";

test("unpack resolves nested references to one shared object", () => {
  const root = unpack([[1, null], { x: { $: 0 } }, [{ $: 1 }, { $: 1 }]]);
  assert.deepEqual(root, [{ x: [1, null] }, { x: [1, null] }]);
  assert.equal(root[0], root[1]);
});
