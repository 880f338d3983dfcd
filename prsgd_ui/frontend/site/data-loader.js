/** @import { SiteEntry } from "../payload.js" */
import { loadScript } from "../dom.js";
import { unpack } from "../unpack.js";

const MAX_CACHED_FILES = 60;

/**
 * Invert the encoding in export/site_data.py.
 * @param {string} encodedData Base64-encoded, gzipped, packed JSON.
 */
export async function decodeEntries(encodedData) {
  const bytes = Uint8Array.from(atob(encodedData), (character) => character.charCodeAt(0));
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"));
  return /** @type {SiteEntry[]} */ (unpack(await new Response(stream).json()));
}

/** Loads and caches data files. They are scripts that call `prsgdLoaded`, because file:// forbids fetch. */
export class DataLoader {
  #directory;
  /** @type {Map<string, Promise<SiteEntry[]>>} */
  #cache = new Map();
  /** @type {WeakMap<Element, string>} */
  #encodedDataByScript = new WeakMap();

  /** @param {string} directory */
  constructor(directory) {
    this.#directory = directory;
    window.prsgdLoaded = (encodedData) => {
      if (document.currentScript) this.#encodedDataByScript.set(document.currentScript, encodedData);
    };
  }

  /**
   * Resolve to the file's entries, or to null if it cannot be loaded.
   * @param {string} fileName
   */
  loadEntries(fileName) {
    let entries = this.#cache.get(fileName);
    if (!entries) {
      const [oldestFileName] = this.#cache.keys();
      if (this.#cache.size >= MAX_CACHED_FILES) this.#cache.delete(oldestFileName);
      entries = this.#fetchEntries(fileName);
      this.#cache.set(fileName, entries);
    }
    return entries.catch(() => null);
  }

  /** @param {string} fileName */
  async #fetchEntries(fileName) {
    const script = document.createElement("script");
    try {
      await loadScript(script, `${this.#directory}/${fileName}`);
    } catch (error) {
      this.#cache.delete(fileName); // The next request retries.
      throw error;
    } finally {
      script.remove();
    }
    return decodeEntries(this.#encodedDataByScript.get(script) ?? "");
  }
}
