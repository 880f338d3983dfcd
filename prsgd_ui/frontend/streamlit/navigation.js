// Entry point of the Streamlit component that saves each page's query in sessionStorage, and corrects
// two kinds of Streamlit's links (streamlit_app/saved_queries.py).

/** @import { NavigationPayload } from "../payload.js" */

let isInitialised = false;
/** Whether the page shows a lesson or a teacher's link. */
let isGuided = false;

/** Streamlit links to the default page with "?…", which a new tab would resolve to the current page. */
function fixDefaultPageLinks() {
  for (const link of document.querySelectorAll('a[href^="?"]')) {
    link.setAttribute("href", `./${link.getAttribute("href")}`);
  }
}

/** @param {string} path */
function stripTrailingSlash(path) {
  return path.replace(/\/$/, "");
}

/**
 * Streamlit keeps the query when the menu links to the current page. Clear it, to leave a guided page.
 * @param {MouseEvent} event
 */
function handleMenuClick(event) {
  const link = event.target instanceof Element ? event.target.closest("a[href]") : null;
  if (!isGuided || !(link instanceof HTMLAnchorElement) || !event.defaultPrevented || link.search) return;
  if (stripTrailingSlash(link.pathname) !== stripTrailingSlash(location.pathname)) return;
  history.pushState({}, "", location.pathname);
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * Store the server's queries, and return the stored queries of the pages for which it has none.
 * @param {NavigationPayload["left"]} serverQueries
 * @param {() => Pick<Storage, "getItem" | "setItem">} getStorage
 */
export function synchroniseQueries(serverQueries, getStorage) {
  /** @type {Record<string, string>} */
  const restoredQueries = {};
  try {
    const storage = getStorage();
    for (const [pagePath, query] of Object.entries(serverQueries)) {
      const key = `prsgd/${pagePath}`;
      const storedQuery = storage.getItem(key);
      if (query !== null) storage.setItem(key, query);
      else if (storedQuery) restoredQueries[pagePath] = storedQuery;
    }
  } catch {
    // A browser may deny storage to an iframe. The server's session still holds the queries.
  }
  return restoredQueries;
}

/** @param {{data: NavigationPayload, setStateValue(name: "earlier", value: object): void}} component */
export function renderComponent({ data, setStateValue }) {
  if (!isInitialised) {
    isInitialised = true;
    const observer = new MutationObserver(fixDefaultPageLinks);
    observer.observe(document.body, { subtree: true, childList: true, attributeFilter: ["href"] });
    addEventListener("click", handleMenuClick);
    fixDefaultPageLinks();
  }
  isGuided = data.guided;
  const restoredQueries = synchroniseQueries(data.left, () => sessionStorage);
  if (Object.keys(restoredQueries).length) setStateValue("earlier", restoredQueries);
}
