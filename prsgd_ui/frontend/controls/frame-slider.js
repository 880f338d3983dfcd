/** @import { FrameSliderSpec } from "../payload.js" */
/** @import { UpdateTracker } from "./update-tracker.js" */
import { appendElement, appendRangeInput } from "../dom.js";
import { InputCommitter } from "./input-committer.js";

const PLAYBACK_DURATION_MS = 5000;
const MIN_FRAME_INTERVAL_MS = 80;

/** A section's slider, which selects the frame that its charts show. */
export class FrameSlider {
  #updates;
  #onMove;
  #element;
  #playButton;
  #title;
  #input;
  #output;
  #committer;
  #autoplayObserver = new IntersectionObserver(
    ([{ isIntersecting }]) => {
      if (isIntersecting) this.#autoplay();
    },
    { threshold: 0.9 },
  );

  /** @type {FrameSliderSpec | null} */
  #spec = null;
  #specSignature = "";
  /** @type {number | undefined} */
  #selectedValue;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #playbackTimer;
  #hasMoved = false;

  /**
   * @param {Element} parent
   * @param {UpdateTracker} updates
   * @param {() => void} onMove
   */
  constructor(parent, updates, onMove) {
    this.#updates = updates;
    this.#onMove = onMove;
    this.#element = appendElement(parent, "div", "frame-slider");
    this.#playButton = appendElement(this.#element, "button", "play", "Play");
    const label = appendElement(this.#element, "label");
    this.#title = appendElement(label, "span");
    this.#input = appendRangeInput(label);
    this.#output = appendElement(this.#element, "output");
    this.#committer = new InputCommitter(this.#input, () => {
      if (this.#spec?.key) updates.sendUpdate({ [this.#spec.key]: this.#spec.values[this.frameIndex] });
    });
    this.#input.addEventListener("input", () => {
      this.#pause();
      this.#selectFrame(this.frameIndex);
    });
    this.#playButton.addEventListener("click", () => this.#togglePlayback());
  }

  get frameIndex() {
    return Number(this.#input.value);
  }

  get #lastIndex() {
    return Number(this.#input.max);
  }

  get #isPlaying() {
    return this.#playbackTimer !== undefined;
  }

  /** @param {FrameSliderSpec | null} spec */
  update(spec) {
    this.#spec = spec;
    this.#element.hidden = !spec;
    if (!spec) return;
    this.#title.textContent = spec.title;
    this.#playButton.hidden = !spec.plays;
    this.#input.max = String(spec.values.length - 1);
    // Neither results that arrive during a drag nor responses to earlier updates may move the thumb.
    const signature = JSON.stringify([spec.start, spec.values]);
    const isSelectionNewer = spec.key ? this.#updates.isPending(spec.key) : signature === this.#specSignature;
    this.#specSignature = signature;
    const keepSelection = this.#isPlaying || this.#committer.isEditing || isSelectionNewer;
    const selectedIndex = spec.values.indexOf(this.#selectedValue ?? Number.NaN);
    if (keepSelection && selectedIndex >= 0) {
      this.#showIndex(spec, selectedIndex);
    } else {
      this.#selectedValue = undefined;
      this.#showIndex(spec, spec.start);
    }
  }

  /**
   * If the spec requests autoplay, start it when `figure` first enters the viewport.
   * @param {Element} figure
   */
  scheduleAutoplay(figure) {
    if (!this.#spec?.starts_itself || this.#hasMoved) return;
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches) this.#autoplayObserver.observe(figure);
  }

  /** Play from the more distant end of the range to the initial frame. */
  #autoplay() {
    this.#autoplayObserver.disconnect();
    if (this.#hasMoved || !this.#spec) return;
    const { start } = this.#spec;
    this.#play(2 * start < this.#lastIndex ? this.#lastIndex : 0, start);
  }

  #togglePlayback() {
    if (this.#isPlaying) this.#finishPlayback();
    else this.#play(this.frameIndex === this.#lastIndex ? 0 : this.frameIndex, this.#lastIndex);
  }

  /**
   * @param {number} startIndex
   * @param {number} endIndex
   */
  #play(startIndex, endIndex) {
    this.#selectFrame(startIndex);
    this.#playButton.textContent = "Pause";
    const intervalMs = Math.max(MIN_FRAME_INTERVAL_MS, PLAYBACK_DURATION_MS / this.#lastIndex);
    this.#playbackTimer = setInterval(() => {
      if (this.frameIndex === endIndex || !this.#input.isConnected) this.#finishPlayback();
      else this.#selectFrame(this.frameIndex + Math.sign(endIndex - this.frameIndex));
    }, intervalMs);
  }

  #pause() {
    clearInterval(this.#playbackTimer);
    this.#playbackTimer = undefined;
    this.#playButton.textContent = "Play";
  }

  #finishPlayback() {
    this.#pause();
    this.#committer.commit();
  }

  /** @param {number} index */
  #selectFrame(index) {
    if (!this.#spec) {
      this.#pause();
      return;
    }
    this.#selectedValue = this.#spec.values[index];
    this.#hasMoved = true;
    this.#showIndex(this.#spec, index);
    this.#onMove();
  }

  /**
   * @param {FrameSliderSpec} spec
   * @param {number} index
   */
  #showIndex({ labels }, index) {
    this.#input.value = String(index);
    this.#input.ariaValueText = labels[this.frameIndex];
    this.#output.textContent = labels[this.frameIndex];
  }
}
