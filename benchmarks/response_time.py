"""Measure a page's response time, from an input event to the first frame that shows the new charts."""

import statistics

_START_TIMER_SCRIPT = """(eventType) => {
  const getVisibleFigures = () => [...document.querySelectorAll(".page-content figure")].filter((figure) => {
    const { top, bottom, height } = figure.querySelector(".plot").getBoundingClientRect();
    return bottom > height / 5 && top < innerHeight - height / 5;
  });
  let hasRendered = false; // Every render of a chart sets its figure's data-name.
  const observer = new MutationObserver(() => {
    hasRendered = true;
    observer.disconnect();
  });
  for (const figure of getVisibleFigures()) observer.observe(figure, { attributeFilter: ["data-name"] });
  const isCurrent = () => getVisibleFigures().every((figure) => !figure.matches(".stale"));
  window.responseTime = new Promise((resolve) => addEventListener(eventType, ({ timeStamp }) => {
    // A message posted during an animation frame is delivered after that frame is painted.
    const channel = new MessageChannel();
    channel.port1.onmessage = () => resolve(performance.now() - timeStamp);
    const pollFrame = () => hasRendered && isCurrent()
      ? channel.port2.postMessage(0) : requestAnimationFrame(pollFrame);
    requestAnimationFrame(pollFrame);
  }, { once: true, capture: true }));
}"""


def measure_response_ms(page, event_type, action, pause_ms=100):
    """Return the response time in ms to the first `event_type` that `action` fires, then wait `pause_ms`."""
    page.evaluate(_START_TIMER_SCRIPT, event_type)
    action()
    milliseconds = page.evaluate("window.responseTime")
    page.wait_for_timeout(pause_ms)
    return milliseconds


def format_response_times(milliseconds):
    """Format the median and the maximum of `milliseconds`."""
    return f"{statistics.median(milliseconds):.0f} ms (worst {max(milliseconds):.0f})"
