/** @import { ClientUpdate, StreamlitPayload } from "../payload.js" */
/** @import { UpdateTracker } from "../controls/update-tracker.js" */

/** @typedef {"choose" | "poll" | "previews"} RequestType The trigger names in streamlit_app/live.py. */
/** @typedef {(type: RequestType, value: ClientUpdate | number) => void} SendTrigger */
/** @typedef {Pick<StreamlitPayload, "status" | "resets" | "has_previews" | "eager">} ServerState */

/**
 * The part of `PageContentView` that determines the next request.
 * @typedef {object} ClientState
 * @property {UpdateTracker} updates
 * @property {{hasPreviews: boolean}} previews
 * @property {{isActive: boolean}} slider
 * @property {() => unknown} requestRender
 */

/** Added to the polling interval before a request is repeated, in case it or its response was lost. */
export const RETRY_TIMEOUT_MS = 1500;
const BUSY_RETRY_MS = 50;

/** Decides what to request from the server after one payload, and when. */
export class RequestScheduler {
  #client;
  #server;
  #sendTrigger;
  #isServerBusy;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {ClientState} client
   * @param {ServerState} server
   * @param {SendTrigger} sendTrigger
   * @param {() => boolean} isServerBusy
   */
  constructor(client, server, sendTrigger, isServerBusy) {
    this.#client = client;
    this.#server = server;
    this.#sendTrigger = sendTrigger;
    this.#isServerBusy = isServerBusy;
  }

  /** @returns {RequestType | undefined} */
  getNextRequestType() {
    const { updates, previews, slider } = this.#client;
    if (updates.pending) return "choose";
    if (this.#server.status.running) return "poll";
    const arePreviewsMissing = this.#server.has_previews && !previews.hasPreviews;
    return arePreviewsMissing && (this.#server.eager || slider.isActive) ? "previews" : undefined;
  }

  /** Send the next request now, if there is one, and schedule its retry. */
  sendRequest() {
    const { updates } = this.#client;
    if (updates.pending) {
      updates.pending.resets ??= this.#server.resets;
      if (updates.pending.resets !== this.#server.resets) {
        // The update was lost, and a later reset supersedes it.
        updates.discard();
        this.#client.requestRender();
      }
    }
    const type = this.getNextRequestType();
    if (type) this.#sendTrigger(type, updates.pending ?? Date.now());
    this.scheduleRetry();
  }

  scheduleRetry() {
    this.#schedule(this.#server.status.pause + RETRY_TIMEOUT_MS);
  }

  /** Call once the payload is rendered, so that a slow browser polls less often. */
  handleRenderComplete() {
    const { running, pause } = this.#server.status;
    if (!this.#client.updates.pending) this.#schedule(running ? pause : 0);
  }

  handleSliderActivate() {
    if (!this.#server.status.running && this.#timer === undefined) this.#schedule(0);
  }

  cancel() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  /** @param {number} delayMs */
  #schedule(delayMs) {
    this.cancel();
    if (!this.getNextRequestType()) return;
    this.#timer = setTimeout(() => {
      // A request during a control's rerun makes Streamlit unmount the component briefly.
      if (this.#isServerBusy()) this.#schedule(BUSY_RETRY_MS);
      else this.sendRequest();
    }, delayMs);
  }
}
