// Which view and which entry are on screen.

import { buildSearchUrl, getSearchJson } from "./api.js";
import { findAdjacent, findNextUnreviewed } from "./filters.js";
import { setState, showError, state } from "./store.js";

let requestCount = 0;
let pendingId = null;
let prefetched = null; // { key, promise }
let displayedAt = 0;

export const isEntryLoading = () => pendingId !== null;
export const getDisplayDurationMs = () => performance.now() - displayedAt;

export function setView(view) {
  if (view === "review") displayedAt = performance.now();
  setState({ view, placement: null });
  updateHash();
}

function updateHash() {
  history.replaceState(null, "", `#${state.view === "review" ? (state.entry?.id ?? "") : state.view}`);
}

// Resolves once the crops are decoded, so that an entry never appears without its images.
async function fetchEntry(id) {
  const entry = await getSearchJson(`people/${id}`);
  const images = entry.views.map((view) => Object.assign(new Image(), { src: buildSearchUrl(view.crop) }));
  await Promise.allSettled(images.map((image) => image.decode()));
  return entry;
}

const getCacheKey = (id) => `${id} ${state.entriesById.get(id)?.revision}`;

function prefetchNextEntry() {
  const id = findNextUnreviewed()?.id;
  if (!id || prefetched?.key === getCacheKey(id)) return;
  prefetched = { key: getCacheKey(id), promise: fetchEntry(id).catch(() => null) };
}

export async function openEntry(id) {
  const requestIndex = ++requestCount;
  const isRefresh = id === state.entry?.id;
  pendingId = isRefresh ? null : id;
  try {
    const entry =
      (!isRefresh && prefetched?.key === getCacheKey(id) && (await prefetched.promise)) || (await fetchEntry(id));
    if (requestIndex !== requestCount) return;
    if (!isRefresh) displayedAt = performance.now();
    setState({ entry, absence: null });
    updateHash();
    prefetchNextEntry();
  } catch (error) {
    if (!isRefresh) showError(error.message);
  } finally {
    if (requestIndex === requestCount) pendingId = null;
  }
}

// For an explicit choice by the reviewer, which also acknowledges the entry's alert.
export function selectEntry(id, view = "review") {
  setState({ alertIds: state.alertIds.filter((other) => other !== id) });
  return openEntry(id).then(() => view !== state.view && setView(view));
}

export function stepEntry(step) {
  const row = findAdjacent(step);
  if (row) selectEntry(row.id, state.view);
}

export function leaveWithdrawnEntry() {
  const row = findNextUnreviewed() ?? findAdjacent(1) ?? findAdjacent(-1);
  if (row) selectEntry(row.id);
  else setState({ entry: null, absence: null });
}

// Updates the open entry in place. It is never replaced by another without the reviewer's action.
export async function refreshOpenEntry() {
  if (isEntryLoading()) return;
  const { entry, entriesById } = state;
  if (!entry) {
    const first = entriesById.get(Number(location.hash.slice(1))) ?? findNextUnreviewed() ?? state.entries[0];
    if (first) await openEntry(first.id);
  } else if (entriesById.has(entry.id)) {
    if (state.absence || entriesById.get(entry.id).revision > entry.revision) await openEntry(entry.id);
  } else if (!state.absence) {
    const absence = await getSearchJson(`people/${entry.id}/absence`);
    if (state.entry.id === entry.id) setState({ absence });
  }
}
