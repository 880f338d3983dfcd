// The JSON that Python sends to the browser. Property names are the protocol's keys.
// tests/ui/test_frontend.py type-checks real payloads against these declarations.

import type { Axis, Trace } from "./plotly.js";

export type SettingValue = string | number | boolean | null;
export type SettingValues = Record<string, SettingValue>;
/** Maps each glossary term to its definition. */
export type Glossary = Record<string, string>;
export type Colours = Record<"ink" | "grey" | "grid" | "paper" | "holds" | "fails", string>;

export interface Theme {
  colours: Colours;
  /** Maps each light-theme colour to its dark-theme replacement. */
  dark: Record<string, string>;
}

export interface LegendEntry {
  label: string;
  colour: string;
  /** A Plotly dash style, or "dots", "rings" or "crosses". */
  mark: string;
  /** The line's last point. If present, the label is drawn there instead of in the legend. */
  end?: [x: number, y: number];
  /** Whether the entry belongs to an optional guide line. */
  extra?: boolean;
  meta?: "answer";
}

/** The marks and text that one position of a frame slider adds to a chart. */
export interface ChartFrame {
  title: string;
  note: string;
  key: LegendEntry[];
  data: Trace[];
  shapes: object[];
  annotations: object[];
}

export interface Chart extends ChartFrame {
  name: string;
  caption: string;
  layout: { xaxis: Axis; yaxis: Axis; [attribute: string]: unknown };
  frames: ChartFrame[];
  /** The settings that a click sets to the point's coordinates. */
  click: [xSetting: string, ySetting: string] | null;
  /** Whether lines are labelled at their last points. */
  labelled: boolean;
}

export interface FrameSliderSpec {
  /** The setting to update on release, or "" if the slider only selects a frame. */
  key: string;
  title: string;
  values: number[];
  labels: string[];
  current: number;
  /** The index of the value nearest to `current`. */
  start: number;
  plays: boolean;
  starts_itself: boolean;
}

export interface ParameterSliderSpec {
  key: string;
  symbol: string;
  title: string;
  description: string;
  span: [minimum: number, maximum: number];
  step: number;
  value: number;
  /** The values that have previews. */
  stops: number[];
  /** The threshold, or null if answers are hidden. */
  mark: number | null;
  sides: [below: string, threshold: string, above: string];
}

export interface Section {
  heading: string;
  text: string;
  caption: string;
  anchor: string;
  charts: Chart[];
  scrubber: FrameSliderSpec | null;
  /** Maps each label to a relative URL. */
  links: Record<string, string>;
  /** Rows of cells, starting with the header. */
  table: string[][];
  size: [chartMinWidth: string, chartHeight: string];
  beside: boolean;
}

export interface Headline {
  lead: string;
  rest: string;
  tone: "holds" | "fails" | "neutral";
}

export interface PageContent {
  verdict: Headline;
  details: string;
  settings: string[];
  terms: Glossary;
  sections: Section[];
  /** False if the URL has answers=0. */
  answers: boolean;
}

/** The page content at one value of the parameter slider. */
export interface Preview {
  value: number;
  board: PageContent;
}

export interface SimulationStatus {
  running: boolean;
  fraction: number;
  /** A progress or error message. It is empty after a successful run. */
  text: string;
}

/** What every host passes to `PageContentView.update`. */
export interface Payload extends Theme {
  board: PageContent;
  status: SimulationStatus;
  /** Identifies the page settings. Charts rendered for another identifier are dimmed. */
  view: string;
  slider?: ParameterSliderSpec | null;
  previews?: Preview[];
  /** Identifies the page settings apart from the parameter slider's value. */
  family?: string;
  /** The stamp of the last `ClientUpdate` that the host applied. */
  heard?: number | null;
  /** A summary of the settings whose controls are hidden. */
  given?: string;
  /** The URL of Plotly's script, unless the host has already loaded it. */
  plotly?: string;
}

/** The component data from streamlit_app/live.py. */
export interface StreamlitPayload extends Omit<Payload, "board" | "previews"> {
  /** `PageContent` as JSON. */
  board: string;
  /** `Preview[]` as packed JSON. */
  previews?: string;
  /** `pause` is the polling interval in milliseconds, and `age` the seconds since the settings changed. */
  status: SimulationStatus & { pause: number; age: number };
  has_previews?: boolean;
  /** Whether to request previews before the user interacts with the slider. */
  eager?: boolean;
  /** The query string to write to the URL, or "" if the URL is current. */
  query: string;
  resets: number;
  page: string;
}

/** Settings changed in the browser. It is resent until a payload's `heard` equals `stamp`. */
export interface ClientUpdate {
  values: SettingValues;
  stamp: number;
  /** The server's reset count when the update was first sent. */
  resets?: number;
}

/** The component data from streamlit_app/saved_queries.py. */
export interface NavigationPayload {
  /** Maps each page to its last query string, or to null if the session has none. */
  left: Record<string, string | null>;
  guided: boolean;
}

export interface Lesson {
  name: string;
  number: number;
  page: string;
  title: string;
  question: string;
  answer: string;
  settings: SettingValues;
  next: string | null;
}

export interface ControlSpec {
  title: string;
  description: string;
  /** Maps each option to its label, for a select control. */
  names: Record<string, string> | null;
}

/** Precomputed settings: `base` with every combination of the values in `axes`. */
export interface SettingsGrid {
  base: SettingValues;
  axes: Record<string, SettingValue[]>;
  /** File names in row-major order over every axis except the parameter slider's. */
  files: string[];
}

/** The JSON embedded in each page by export/site_markup.py. */
export interface SitePage extends Theme {
  folder: string;
  version: string;
  defaults: SettingValues;
  main: string[];
  controls: Record<string, ControlSpec>;
  grids: SettingsGrid[];
  lessons: Record<string, Lesson>;
}

/** One entry of a data file from export/site_data.py. */
export interface SiteEntry {
  value: number;
  boards: [withoutAnswers: PageContent, withAnswers: PageContent];
  sliders: [withoutAnswers: ParameterSliderSpec | null, withAnswers: ParameterSliderSpec | null];
  given: Record<string, string>;
  unused: string[];
  /** Columns of HTML, rendered from the project's own Markdown. */
  notes: string[];
}
