// Exports a chart for slides, with larger text and with its title, legend, note and caption in the image.

/** @import { Colours, LegendEntry } from "../payload.js" */
/** @import { RangedLayout, Trace } from "../plotly.js" */
/** @import { FramedChart } from "./layout.js" */
import { buildLayout } from "./layout.js";
import { MARKER_SYMBOLS } from "./legend.js";

/** Matches a line of up to 151 characters that ends at a space not adjacent to "=". */
const WRAPPED_LINE = /\S.{0,150}(?<!=)(?=\s(?!=)|$)/g;

/** @param {string} text */
function escapeMarkup(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}

/**
 * Return an empty trace that only adds `entry` to Plotly's legend.
 * @param {LegendEntry} entry
 * @returns {Trace}
 */
function buildLegendTrace({ label, colour, mark }) {
  return {
    x: [null],
    y: [null],
    name: `${escapeMarkup(label)}\u2003`,
    mode: MARKER_SYMBOLS[mark] ? "markers" : "lines",
    line: { color: colour, dash: mark, width: 2.4 },
    marker: { color: colour, size: 10, symbol: MARKER_SYMBOLS[mark] },
  };
}

/**
 * Return the wrapped and escaped lines of the image's subtitle.
 * @param {Pick<FramedChart, "frameLabel" | "caption" | "note" | "data">} chart
 */
export function buildSubtitleLines({ frameLabel, caption, note, data }) {
  const hasErrorMarks = data.some((trace) => trace.fill || trace.error_y);
  const errorNote = hasErrorMarks ? "Bands and bars are ±1.96 standard errors." : "";
  const paragraphs = [
    [frameLabel, caption].filter(Boolean).join(" · "),
    [note, errorNote].filter(Boolean).join(" "),
  ];
  return paragraphs.flatMap((text) => text.match(WRAPPED_LINE) ?? []).map(escapeMarkup);
}

/**
 * @param {FramedChart} chart
 * @param {Colours} colours
 * @param {RangedLayout} screenLayout Supplies the axis ranges, so that the image keeps the zoom.
 * @param {"svg" | "png"} format
 */
export function downloadChartImage(chart, colours, screenLayout, format) {
  const subtitleLines = buildSubtitleLines(chart);
  const subtitle = { text: subtitleLines.join("<br>"), font: { size: 16, color: colours.grey } };
  const baseLayout = buildLayout(chart, colours, 20);
  /** @type {RangedLayout} */
  const layout = {
    ...baseLayout,
    // The page's web font is not embedded in the image.
    font: { ...baseLayout.font, family: "Arial, Helvetica, sans-serif" },
    xaxis: { ...baseLayout.xaxis, range: [...screenLayout.xaxis.range] },
    yaxis: { ...baseLayout.yaxis, range: [...screenLayout.yaxis.range] },
    title: { text: escapeMarkup(chart.title), subtitle, x: 0.02, y: 0.96, yanchor: "top" },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: -0.16, yanchor: "top" },
    margin: { l: 100, r: 40, t: 100 + 21 * subtitleLines.length, b: 80 },
  };
  const data = [
    ...chart.data.map((trace) => ({ ...trace, showlegend: false })),
    ...chart.key.map(buildLegendTrace),
  ];
  const options = { format, width: 1280, height: 720, scale: format === "png" ? 2 : 1, filename: chart.name };
  window.Plotly?.downloadImage({ data, layout }, options);
}
