/** @import { TestContext } from "node:test" */
import assert from "node:assert/strict";
import { test } from "node:test";
import { InputCommitter, KEYBOARD_DEBOUNCE_MS } from "../../prsgd_ui/frontend/controls/input-committer.js";
import { getNextValue } from "../../prsgd_ui/frontend/controls/parameter-slider.js";
import { UpdateTracker } from "../../prsgd_ui/frontend/controls/update-tracker.js";

/** @param {TestContext} context */
function setUpCommitter({ mock }) {
  mock.timers.enable({ apis: ["setTimeout"] });
  const input = Object.assign(new EventTarget(), { isConnected: true });
  const onCommit = mock.fn();
  const committer = new InputCommitter(input, onCommit);
  /**
   * Dispatch the events, advance the clock, and return the total number of commits.
   * @param {string[]} eventTypes
   */
  function dispatchEvents(eventTypes, elapsedMs = 1) {
    for (const type of eventTypes) input.dispatchEvent(new Event(type));
    mock.timers.tick(elapsedMs);
    return onCommit.mock.callCount();
  }
  return { input, committer, dispatchEvents };
}

test("a drag commits once, on release", (context) => {
  const { committer, dispatchEvents } = setUpCommitter(context);
  assert.equal(dispatchEvents(["pointerdown", "input", "input"], 10 * KEYBOARD_DEBOUNCE_MS), 0);
  assert.equal(committer.isEditing, true);
  assert.equal(dispatchEvents(["pointerup"]), 1);
  assert.equal(committer.isEditing, false);
});

test("a tap commits only if it changes the value, even after pointerup", (context) => {
  const { dispatchEvents } = setUpCommitter(context);
  assert.equal(dispatchEvents(["pointerdown", "pointerup"]), 0);
  assert.equal(dispatchEvents(["pointerdown", "pointerup", "input"]), 1);
});

test("key presses are debounced, and blur commits them synchronously", (context) => {
  const { committer, dispatchEvents } = setUpCommitter(context);
  assert.equal(dispatchEvents(["input"], KEYBOARD_DEBOUNCE_MS - 1), 0);
  assert.equal(dispatchEvents(["input"], KEYBOARD_DEBOUNCE_MS - 1), 0);
  assert.equal(dispatchEvents([]), 1);
  assert.equal(dispatchEvents(["input", "blur"], 0), 2);
  assert.equal(committer.isEditing, false);
});

test("a detached input does not commit", (context) => {
  const { input, dispatchEvents } = setUpCommitter(context);
  input.isConnected = false;
  assert.equal(dispatchEvents(["input"], KEYBOARD_DEBOUNCE_MS), 0);
});

test("updates accumulate until the latest stamp is acknowledged", () => {
  /** @type {number[]} */
  const stamps = [];
  const updates = new UpdateTracker(({ stamp }) => stamps.push(stamp));
  updates.sendUpdate({ beta: 0.5, alpha: 0.6 });
  updates.sendUpdate({ beta: 0.9 });
  updates.acknowledge(stamps[0]);
  assert.deepEqual(updates.pending?.values, { beta: 0.9, alpha: 0.6 });
  updates.acknowledge(stamps[1]);
  assert.equal(updates.isPending("beta"), false);
});

test("an arrow key moves to the next stop, by ten steps past the last, or by one step", () => {
  const spec = { stops: [10, 20, 30], step: 1 };
  assert.equal(getNextValue(spec, 20, 1, false), 30);
  assert.equal(getNextValue(spec, 22, -1, false), 20);
  assert.equal(getNextValue(spec, 31, 1, false), 41);
  assert.equal(getNextValue(spec, 20, -1, true), 19);
});
