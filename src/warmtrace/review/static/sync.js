// Polls the server and merges changes into the state.

import { getSearchJson } from "./api.js";
import { compareRank, getAlertReason } from "./filters.js";
import { signalLiveState } from "./live-state.js";
import { refreshOpenEntry } from "./navigation.js";
import { playSignal } from "./sound.js";
import { setState, showMessage, state } from "./store.js";

const POLL_INTERVAL_MS = 400;
const UNREACHABLE_AFTER_MS = 1900;
const MAP_INTERVAL_MS = { running: 5000, idle: 1000 };

let revision = -1;
let awaitingSince = null; // the time of the first poll since the last response
let lastMapRequestAt = -Infinity;
let entriesQueue = Promise.resolve();
const runningTasks = new Set();

export function startPolling() {
  const worker = new Worker(new URL("timer-worker.js", import.meta.url));
  worker.onmessage = poll;
  worker.postMessage(POLL_INTERVAL_MS);
  // A poll can queue behind map tiles, so a tile from the network also proves the connection.
  new PerformanceObserver((list) => {
    if (list.getEntries().some((entry) => entry.name.includes("/tiles/") && entry.transferSize > 0))
      awaitingSince = null;
  }).observe({ type: "resource" });
  runExclusively(syncEntries);
  poll();
}

// Skips `task` if its previous call is still running. A failed call is retried by the next poll.
async function runExclusively(task) {
  if (runningTasks.has(task)) return;
  runningTasks.add(task);
  await task().catch(() => {});
  runningTasks.delete(task);
}

function poll() {
  if (["replaced", "closed"].includes(state.connection)) return;
  awaitingSince ??= performance.now();
  if (state.connection === "connected" && performance.now() - awaitingSince > UNREACHABLE_AFTER_MS) {
    setState({ connection: "unreachable" });
  }
  signalLiveState();
  runExclusively(syncStatus);
}

async function syncStatus() {
  const { reviewer, clientId } = state.preferences;
  const status = await getSearchJson("status", { reviewer, client: clientId });
  awaitingSince = null;
  if (["unreachable", "unauthorized"].includes(state.connection)) {
    setState({ connection: "connected" });
    showMessage("Connected again. Repeat whatever was not saved.");
  }
  if (JSON.stringify(status) !== JSON.stringify(state.status)) setState({ status });
  signalLiveState();
  if (status.revision !== revision) runExclusively(syncEntries);
  else runExclusively(refreshOpenEntry);
  const isMapDue = performance.now() - lastMapRequestAt > MAP_INTERVAL_MS[status.is_running ? "running" : "idle"];
  if (state.entries && status.map_version !== state.map?.version && isMapDue) runExclusively(syncMap);
}

async function syncMap() {
  lastMapRequestAt = performance.now();
  const [previous, map] = [state.map, await getSearchJson("map")];
  setState({ map });
  // Each row names its segment.
  const describeSegments = ({ segments }) =>
    JSON.stringify(segments.map(({ geometry, properties }) => [geometry, properties.name]));
  if (previous && describeSegments(previous) !== describeSegments(map)) await fetchChanges({ reload: true });
}

async function syncEntries() {
  await fetchChanges();
  runExclusively(refreshOpenEntry);
}

// Requests are serialized, so that an older response cannot overwrite a newer one.
// `ownIds` are entries that this reviewer has just changed, which raise no alert.
export function fetchChanges({ reload = false, ownIds = [] } = {}) {
  const fetchAndApply = async () => {
    const query = { since: reload ? -1 : revision, weak: Number(state.includeWeak) };
    applyChanges(await getSearchJson("people", query), ownIds);
  };
  entriesQueue = entriesQueue.then(fetchAndApply, fetchAndApply);
  return entriesQueue;
}

function applyChanges(changes, ownIds) {
  const previous = state.entriesById;
  const entriesById = new Map(changes.is_snapshot ? [] : previous);
  for (const id of changes.removed) entriesById.delete(id);
  for (const row of changes.rows) entriesById.set(row.id, row);
  const isNewAlert = (row) => {
    const before = previous.get(row.id);
    const reason = getAlertReason(row);
    const isUndoneVerdict = reason === "New" && before?.verdict;
    return reason && !ownIds.includes(row.id) && reason !== getAlertReason(before) && !isUndoneVerdict;
  };
  const newIds = state.entries ? changes.rows.filter(isNewAlert).map((row) => row.id) : [];
  if (newIds.length) playSignal("detection");
  revision = changes.revision;
  setEntries(entriesById, newIds);
}

export function updateRow(id, changes) {
  const row = state.entriesById.get(id);
  if (row) setEntries(new Map(state.entriesById).set(id, { ...row, ...changes }), []);
}

function setEntries(entriesById, newAlertIds) {
  setState({
    entriesById,
    entries: [...entriesById.values()].sort(compareRank),
    alertIds: [...new Set([...state.alertIds, ...newAlertIds])].filter((id) => getAlertReason(entriesById.get(id))),
  });
}
