/** @import { ClientUpdate, SettingValues } from "../payload.js" */

/** Accumulates the settings changed in the browser until the host acknowledges them. */
export class UpdateTracker {
  /** @type {ClientUpdate | undefined} */
  pending;
  #onUpdate;

  /** @param {(update: ClientUpdate) => void} onUpdate */
  constructor(onUpdate) {
    this.#onUpdate = onUpdate;
  }

  /**
   * Merge `values` into the pending update, give it a new stamp, and notify the host.
   * @param {SettingValues} values
   */
  sendUpdate(values) {
    this.pending = { values: { ...this.pending?.values, ...values }, stamp: Math.random() };
    this.#onUpdate(this.pending);
  }

  /** @param {string} setting */
  isPending(setting) {
    return Object.hasOwn(this.pending?.values ?? {}, setting);
  }

  /** @param {number | null | undefined} stamp The stamp of the last update that the host applied. */
  acknowledge(stamp) {
    if (stamp === this.pending?.stamp) this.discard();
  }

  discard() {
    this.pending = undefined;
  }
}
