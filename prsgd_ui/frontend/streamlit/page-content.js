// Entry point of the Streamlit component that shows a page's content (streamlit_app/live.py).

/** @import { Payload, Preview, StreamlitPayload } from "../payload.js" */
/** @import { SendTrigger } from "./request-scheduler.js" */
import { PageContentView } from "../content/page-content-view.js";
import { unpack } from "../unpack.js";
import { RequestScheduler } from "./request-scheduler.js";

const BUSY_SELECTOR = '[data-test-script-state="rerunRequested"], [data-test-script-state="running"]';
/** Most simulations finish within this time. Until then, SVG previews leave more CPU for them. */
const SVG_PREVIEW_SECONDS = 1.5;

function isServerBusy() {
  return document.querySelector(BUSY_SELECTOR) !== null;
}

/**
 * Replace the URL's query without adding a history entry. Streamlit's embed parameters are kept.
 * @param {string} query
 */
function replaceQuery(query) {
  const embedParameters = [...new URLSearchParams(location.search)].filter(([name]) =>
    name.startsWith("embed"),
  );
  const fullQuery = [query, new URLSearchParams(embedParameters).toString()].filter(Boolean).join("&");
  history.replaceState(history.state, "", `?${fullQuery}`);
}

/** Connects one page's `PageContentView` to Streamlit. */
export class StreamlitHost {
  pagePath;
  view;
  /** @type {RequestScheduler | undefined} */
  #scheduler;

  /**
   * @param {string} pagePath
   * @param {Element} parent
   */
  constructor(pagePath, parent) {
    this.pagePath = pagePath;
    this.view = new PageContentView(parent, {
      onUpdate: () => this.#scheduler?.sendRequest(),
      onSliderActivate: () => this.#scheduler?.handleSliderActivate(),
    });
  }

  /**
   * Render `data`, schedule the next request, and return Streamlit's cleanup function.
   * @param {StreamlitPayload} data
   * @param {SendTrigger} sendTrigger
   */
  update(data, sendTrigger) {
    const { view } = this;
    /** @type {Payload} */
    const payload = {
      ...data,
      board: JSON.parse(data.board),
      previews: data.previews ? /** @type {Preview[]} */ (unpack(JSON.parse(data.previews))) : [],
    };
    const hasJustStarted = data.status.running && data.status.age < SVG_PREVIEW_SECONDS;
    const renderPromise = view.update(payload, hasJustStarted || (view.preferSvgPreview && view.isDragging));

    this.#scheduler?.cancel();
    const scheduler = new RequestScheduler(view, data, sendTrigger, isServerBusy);
    this.#scheduler = scheduler;
    if (data.query) {
      replaceQuery(data.query);
      // Streamlit reads the new URL only with the next request.
      if (!scheduler.getNextRequestType()) sendTrigger("poll", Date.now());
    }
    scheduler.scheduleRetry();
    renderPromise.then(() => {
      if (this.#scheduler === scheduler) scheduler.handleRenderComplete();
    });
    return () => {
      if (this.#scheduler !== scheduler) return;
      scheduler.cancel();
      view.updates.discard();
    };
  }
}

/** @param {{data: StreamlitPayload, parentElement: HTMLElement, setTriggerValue: SendTrigger}} component */
export function renderComponent({ data, parentElement, setTriggerValue }) {
  // Streamlit imports this script asynchronously, so the component may already be unmounted.
  if (!parentElement.isConnected) return undefined;
  // The host outlives its mount, so that the zoom survives a remount.
  if (window.prsgdHost?.pagePath !== data.page)
    window.prsgdHost = new StreamlitHost(data.page, parentElement);
  const host = window.prsgdHost;
  if (host.view.element.parentElement !== parentElement) parentElement.append(host.view.element);
  return host.update(data, setTriggerValue);
}
