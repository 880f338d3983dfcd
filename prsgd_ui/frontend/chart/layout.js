// Builds Plotly's input from a chart in the payload (plotting/charts.py).

/** @import { Chart, Colours, FrameSliderSpec } from "../payload.js" */
/** @import { Axis, Layout } from "../plotly.js" */

/** @typedef {Chart & {frameLabel?: string}} FramedChart A chart, merged with its selected frame if any. */

/** The right margin for line labels, in units of the font size. */
const LINE_LABEL_MARGIN = 6.8;

/**
 * Merge the frame at `index` into the chart. A chart without that frame is returned unchanged.
 * @param {Chart} chart
 * @param {FrameSliderSpec | null} slider
 * @param {number} index
 * @returns {FramedChart}
 */
export function applyFrame(chart, slider, index) {
  const frame = chart.frames[index];
  if (!frame || !slider) return chart;
  return {
    ...chart,
    frameLabel: `Shown at ${slider.title} = ${slider.labels[index]}`,
    title: frame.title || chart.title,
    note: frame.note || chart.note,
    key: [...chart.key, ...frame.key],
    data: [...chart.data, ...frame.data],
    shapes: [...chart.shapes, ...frame.shapes],
    annotations: [...chart.annotations, ...frame.annotations],
  };
}

/**
 * Remove the optional guide lines, or else let a log y axis autorange to include them.
 * @param {FramedChart} chart
 * @param {boolean} showGuides
 * @returns {FramedChart}
 */
export function applyGuideVisibility(chart, showGuides) {
  if (!showGuides) {
    return {
      ...chart,
      data: chart.data.filter((trace) => !trace.extra),
      key: chart.key.filter((entry) => !entry.extra),
    };
  }
  if (chart.layout.yaxis.type !== "log") return chart;
  const { range: _range, ...yaxis } = chart.layout.yaxis;
  return { ...chart, layout: { ...chart.layout, yaxis } };
}

/**
 * @param {Axis} axis
 * @param {Colours} colours
 * @returns {Axis}
 */
function styleAxis(axis, colours) {
  return {
    gridcolor: colours.grid,
    linecolor: colours.grey,
    showline: true,
    zeroline: false,
    ticks: "outside",
    ticklen: 3,
    tickcolor: colours.grey,
    minorloglabels: "complete",
    autorange: !axis.range,
    ...axis,
    title: { standoff: 6, ...axis.title },
  };
}

/**
 * Return a layout that shares no objects with `chart`, because Plotly mutates its input.
 * @param {Chart} chart
 * @param {Colours} colours
 * @param {number} fontSize
 * @returns {Layout}
 */
export function buildLayout(chart, colours, fontSize) {
  const { layout, shapes, annotations } = structuredClone({ ...chart, data: [], frames: [] });
  const rightMargin = chart.labelled ? LINE_LABEL_MARGIN : 1;
  return {
    font: {
      color: colours.ink,
      size: fontSize,
      family: '"Source Sans", "Source Sans Pro", Arial, sans-serif',
    },
    paper_bgcolor: colours.paper,
    plot_bgcolor: colours.paper,
    showlegend: false,
    margin: { l: 4.5 * fontSize, r: rightMargin * fontSize, t: 1.5 * fontSize, b: 3.3 * fontSize },
    hovermode: "closest",
    // On a touch screen, dragging must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    ...layout,
    shapes,
    annotations,
    xaxis: styleAxis(layout.xaxis, colours),
    yaxis: styleAxis(layout.yaxis, colours),
  };
}
