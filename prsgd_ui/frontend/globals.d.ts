import type { StreamlitHost } from "./streamlit/page-content.js";

declare global {
  interface Window {
    /** The current page's host in the Streamlit app. Browser tests and benchmarks also read it. */
    prsgdHost?: StreamlitHost;
    /** Called by each data file of the static site, with base64-encoded, gzipped, packed JSON. */
    prsgdLoaded?: (encodedData: string) => void;
  }
}
