/** @import { TestContext } from "node:test" */
import assert from "node:assert/strict";
import { test } from "node:test";
import { UpdateTracker } from "../../prsgd_ui/frontend/controls/update-tracker.js";
import { synchroniseQueries } from "../../prsgd_ui/frontend/streamlit/navigation.js";
import { RETRY_TIMEOUT_MS, RequestScheduler } from "../../prsgd_ui/frontend/streamlit/request-scheduler.js";

const POLL_INTERVAL_MS = 300;

/** @param {TestContext} context */
function setUpScheduler({ mock }, { running = false, eager = false } = {}) {
  mock.timers.enable({ apis: ["setTimeout"] });
  const client = {
    updates: new UpdateTracker(() => scheduler.sendRequest()),
    previews: { hasPreviews: false },
    slider: { isActive: false },
    requestRender: mock.fn(),
  };
  const status = { running, fraction: 0, text: "", pause: POLL_INTERVAL_MS, age: 0 };
  const server = { status, resets: 0, has_previews: !running, eager, isBusy: false };
  /** @type {string[]} */
  const requests = [];
  const scheduler = new RequestScheduler(
    client,
    server,
    (type) => requests.push(type),
    () => server.isBusy,
  );
  /**
   * Advance the clock, and return the requests sent since the last call.
   * @param {number} elapsedMs
   */
  function collectRequests(elapsedMs) {
    mock.timers.tick(elapsedMs);
    return requests.splice(0);
  }
  return { client, server, scheduler, collectRequests };
}

test("a running simulation is polled one interval after each render, until cancelled", (context) => {
  const { scheduler, collectRequests } = setUpScheduler(context, { running: true });
  scheduler.handleRenderComplete();
  assert.deepEqual(collectRequests(POLL_INTERVAL_MS - 1), []);
  assert.deepEqual(collectRequests(1), ["poll"]);
  scheduler.cancel();
  assert.deepEqual(collectRequests(60_000), []);
});

test("a request waits while the server is busy", (context) => {
  const { server, scheduler, collectRequests } = setUpScheduler(context, { running: true });
  server.isBusy = true;
  scheduler.handleRenderComplete();
  assert.deepEqual(collectRequests(POLL_INTERVAL_MS), []);
  server.isBusy = false;
  assert.deepEqual(collectRequests(POLL_INTERVAL_MS), ["poll"]);
});

test("an update takes priority over polling, and is resent until acknowledged", (context) => {
  const { client, collectRequests } = setUpScheduler(context, { running: true });
  client.updates.sendUpdate({ beta: 1 });
  assert.deepEqual(collectRequests(0), ["choose"]);
  assert.deepEqual(collectRequests(POLL_INTERVAL_MS + RETRY_TIMEOUT_MS), ["choose"]);
  client.updates.acknowledge(client.updates.pending?.stamp);
  assert.deepEqual(collectRequests(POLL_INTERVAL_MS + RETRY_TIMEOUT_MS), ["poll"]);
});

test("a lost update is discarded after a reset", (context) => {
  const { client, server, collectRequests } = setUpScheduler(context);
  client.updates.sendUpdate({ beta: 1 });
  assert.deepEqual(collectRequests(0), ["choose"]);
  server.resets += 1;
  assert.deepEqual(collectRequests(60_000), []);
  assert.equal(client.updates.pending, undefined);
  assert.equal(client.requestRender.mock.callCount(), 1);
});

test("eager previews are requested only while they are missing", (context) => {
  const { client, scheduler, collectRequests } = setUpScheduler(context, { eager: true });
  scheduler.handleRenderComplete();
  assert.deepEqual(collectRequests(1), ["previews"]);
  client.previews.hasPreviews = true;
  assert.deepEqual(collectRequests(60_000), []);
});

test("lazy previews are requested once, when the slider becomes active", (context) => {
  const { client, scheduler, collectRequests } = setUpScheduler(context);
  scheduler.handleRenderComplete();
  assert.deepEqual(collectRequests(60_000), []);
  client.slider.isActive = true;
  scheduler.handleSliderActivate();
  assert.deepEqual(collectRequests(1), ["previews"]);
  scheduler.handleSliderActivate();
  assert.deepEqual(collectRequests(1), []);
});

test("the server's queries are stored, and only the ones it lacks are restored", () => {
  const items = new Map([
    ["prsgd/clt", "n=1"],
    ["prsgd/explorer", "beta=0.5"],
  ]);
  /** @type {Pick<Storage, "getItem" | "setItem">} */
  const storage = {
    getItem: (key) => items.get(key) ?? null,
    setItem: (key, value) => items.set(key, value),
  };
  const serverQueries = { clt: null, explorer: "beta=1", paper: null };
  assert.deepEqual(
    synchroniseQueries(serverQueries, () => storage),
    { clt: "n=1" },
  );
  assert.equal(items.get("prsgd/explorer"), "beta=1");
});

test("denied storage restores nothing", () => {
  const getStorage = () => {
    throw new DOMException("Access is denied.", "SecurityError");
  };
  assert.deepEqual(synchroniseQueries({ clt: null }, getStorage), {});
});
