// HTTP requests. Search URLs contain the search's key, so a stale tab cannot write to another search.

import { setState, state } from "./store.js";

const TIMEOUT_MS = 30_000;
const HTTP_GONE = 410;

export const buildSearchUrl = (path, query) => buildUrl(`searches/${state.session.search.key}/${path}`, query);
export const buildUrl = (path, query) => (query ? `${path}?${new URLSearchParams(query)}` : path);

// Sends GET, or POST if `body` is given. Throws an Error whose message is fit to display.
export async function requestJson(url, body, timeoutMs = TIMEOUT_MS) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const options = { ...(body && post), priority: "high", signal: AbortSignal.timeout(timeoutMs) };
  const response = await fetch(url, options).catch(() => {
    throw new Error("no answer from warmtrace. Is it still running?");
  });
  const result = await response.json().catch(() => ({ error: response.statusText }));
  if (response.status === HTTP_GONE) setState({ connection: "replaced" });
  if (result.needs_token) setState({ connection: "unauthorized" });
  if (!response.ok) throw new Error(result.error);
  return result;
}

export const getSearchJson = (path, query) => requestJson(buildSearchUrl(path, query));
export const postSearchJson = (path, body = {}) => requestJson(buildSearchUrl(path), body);
