// The subset of Plotly's API that the frontend uses. Other attributes pass through unread.

export type Range = [lower: number, upper: number];

export interface Axis {
  type: "linear" | "log";
  title: { text: string; standoff?: number };
  /** In log10 units on a log axis. */
  range?: Range;
  autorange?: boolean;
  linecolor?: string;
  scaleanchor?: string;
  tickformat?: string;
  [attribute: string]: unknown;
}

export interface RangedAxis extends Axis {
  range: Range;
}

export interface Marker {
  color: string;
  size: number;
  symbol?: string;
  opacity?: number;
  line?: { width: number; [attribute: string]: unknown };
  [attribute: string]: unknown;
}

export interface Trace {
  /** A null coordinate is a gap. */
  x: (number | null)[];
  y: (number | null)[];
  z?: unknown;
  type?: string;
  mode?: string;
  opacity?: number;
  line?: { color: string; width: number; dash?: string; [attribute: string]: unknown };
  fill?: string;
  fillcolor?: string;
  marker?: Marker;
  error_x?: object;
  error_y?: { array: (number | null)[]; color: string; [attribute: string]: unknown };
  /** Not a Plotly attribute: whether the trace is an optional guide line. */
  extra?: boolean;
  [attribute: string]: unknown;
}

export interface Layout {
  xaxis: Axis;
  yaxis: Axis;
  font: { color: string; size: number; family: string };
  margin: { l: number; r: number; t: number; b: number };
  [attribute: string]: unknown;
}

export interface RangedLayout extends Layout {
  xaxis: RangedAxis;
  yaxis: RangedAxis;
}

/** An element after `Plotly.react` has rendered into it. */
export interface PlotElement extends HTMLDivElement {
  data: Trace[];
  layout: RangedLayout;
  on(event: "plotly_relayout", listener: (change: object) => void): void;
  on(event: "plotly_click", listener: (event: { points: { x: number; y: number }[] }) => void): void;
  removeAllListeners(event: string): void;
}

export interface Plotly {
  react(element: HTMLElement, data: Trace[], layout: Layout, config: object): Promise<PlotElement>;
  purge(element: HTMLElement): void;
  downloadImage(figure: { data: Trace[]; layout: Layout }, options: object): Promise<string>;
  Plots: { resize(element: HTMLElement): void };
}

declare global {
  interface Window {
    Plotly?: Plotly;
  }
}
