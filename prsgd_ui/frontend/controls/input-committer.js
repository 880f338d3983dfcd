/** Consecutive key presses commit once, because the host's response would delay the next press. */
export const KEYBOARD_DEBOUNCE_MS = 400;

/** Commits a range input's value when a drag ends, or after a pause in keyboard input. */
export class InputCommitter {
  #input;
  #onCommit;
  #isPointerDown = false;
  #hasChanged = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #debounceTimer;

  /**
   * @param {EventTarget & {isConnected: boolean}} input
   * @param {() => void} onCommit
   */
  constructor(input, onCommit) {
    this.#input = input;
    this.#onCommit = onCommit;
    input.addEventListener("pointerdown", () => {
      this.#isPointerDown = true;
      clearTimeout(this.#debounceTimer);
    });
    input.addEventListener("input", () => this.markChanged());
    // "change" does not fire for a drag that returns to its start. The release is deferred by one task,
    // because a tap may change the value after "pointerup".
    for (const type of ["pointerup", "pointercancel"]) {
      input.addEventListener(type, () => setTimeout(() => this.#release()));
    }
    // "blur" precedes the click that moves the focus, which keeps the updates in order.
    input.addEventListener("blur", () => this.#release());
  }

  /** Whether the pointer is down or a change is uncommitted. */
  get isEditing() {
    return this.#hasChanged || this.#isPointerDown;
  }

  markChanged() {
    this.#hasChanged = true;
    clearTimeout(this.#debounceTimer);
    if (!this.#isPointerDown) this.#debounceTimer = setTimeout(() => this.commit(), KEYBOARD_DEBOUNCE_MS);
  }

  commit() {
    clearTimeout(this.#debounceTimer);
    this.#isPointerDown = false;
    this.#hasChanged = false;
    if (this.#input.isConnected) this.#onCommit();
  }

  #release() {
    if (this.#hasChanged) this.commit();
    else this.#isPointerDown = false;
  }
}
