// Entry filtering, shared by the list, the gallery and the map.

import { state } from "./store.js";

const PREDICATES = {
  verdict: (row, value) => (value === "none" ? needsReview(row) : row.verdict === value),
  tier: (row, value) => (row.is_clue ? "clue" : row.tier) === value,
  camera: (row, value) => (value === "both" ? row.cameras.length > 1 : row.cameras.includes(value)),
  recording: (row, value) => row.recordings.includes(value),
  segment: (row, value) => row.segment === value,
};

let cache = {};

const needsReview = (row) => !row.verdict;
export const getStatus = (row) => row.verdict ?? (row.is_weak ? "weak" : row.tier);

// Returns the label of the alert button for `row`, or null if it needs no attention.
export function getAlertReason(row) {
  if (row?.has_conflict) return "Reviewers disagree";
  if (!row || row.verdict) return null;
  if (row.is_reopened) return "Look again";
  return row.tier === "likely" ? "New" : null;
}

export function getFilteredEntries() {
  const { entries, filters } = state;
  if (cache.entries !== entries || cache.filters !== filters) {
    const active = Object.entries(filters).filter(([, value]) => value);
    const rows = (entries ?? []).filter((row) => active.every(([name, value]) => PREDICATES[name](row, value)));
    cache = { entries, filters, rows };
  }
  return cache.rows;
}

export const compareRank = (a, b) => b.score - a.score || a.id - b.id;

// These compare ranks, not indices, because the open entry may be filtered out or withdrawn.
export function findAdjacent(step) {
  const [rows, current] = [getFilteredEntries(), getCurrentRow()];
  if (!current) return rows[0];
  return step > 0
    ? rows.find((row) => compareRank(row, current) > 0)
    : rows.findLast((row) => compareRank(row, current) < 0);
}

export function findNextUnreviewed() {
  const current = getCurrentRow();
  const rows = getFilteredEntries().filter((row) => needsReview(row) && row.id !== current?.id);
  return rows.find((row) => !current || compareRank(row, current) > 0) ?? rows[0];
}

const getCurrentRow = () => state.entriesById.get(state.entry?.id) ?? state.entry;
