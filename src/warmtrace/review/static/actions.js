// Reviewer actions. "Saved" is shown only after the server has committed the change.

import { postSearchJson } from "./api.js";
import { findNextUnreviewed } from "./filters.js";
import { getDisplayDurationMs, isEntryLoading, openEntry, refreshOpenEntry, setView } from "./navigation.js";
import { openDialog, setState, showError, showMessage, state } from "./store.js";
import { fetchChanges, updateRow } from "./sync.js";
import { formatCount } from "./text.js";

// Longer than the gap in a double click, which would otherwise judge the next entry unseen.
const MIN_DISPLAY_MS = 400;
const ACTION_NAMES = {
  note: "the note on",
  merge: "the merge of",
  split: "the split of",
  add: "the adding of",
  position: "the position of",
};

let isBusy = false;

const postAction = (path, body) => postSearchJson(path, { reviewer: state.preferences.reviewer, ...body });

async function runAction(path, body, onSaved) {
  if (isBusy) return;
  isBusy = true;
  try {
    const result = await postAction(path, body).catch((error) => {
      throw new Error(`NOT saved: ${error.message}`);
    });
    await onSaved(result);
  } catch (error) {
    showError(error.message);
  } finally {
    isBusy = false;
  }
}

// For actions that create, remove or restore entries.
async function showResult(text, id) {
  await fetchChanges({ ownIds: [id] });
  await (state.entriesById.has(id) ? openEntry(id) : refreshOpenEntry());
  showMessage(text);
}

const describeSeen = ({ id, verdict, score }) => ({ id, verdict, score });

export const canGiveVerdict = () =>
  Boolean(state.entry) && state.view === "review" && (!state.absence || state.absence.is_weak);

export function giveVerdict(verdict) {
  if (!canGiveVerdict() || isEntryLoading() || getDisplayDurationMs() < MIN_DISPLAY_MS) return;
  const { entry } = state;
  const replacesConfirmation = entry.verdict === "confirmed" && verdict !== "confirmed";
  if (replacesConfirmation && entry.verdict_by !== state.preferences.reviewer)
    openDialog("overrule", { entry, verdict });
  else saveVerdict(entry, verdict);
}

export function saveVerdict(entry, verdict) {
  return runAction("verdicts", { verdict, seen: [describeSeen(entry)] }, async ({ changed_ids, conflict_ids }) => {
    const isKnownDisagreement = entry.verdict && changed_ids.length;
    if (conflict_ids.length && !isKnownDisagreement) {
      await fetchChanges({ ownIds: [entry.id] }).then(refreshOpenEntry);
      return showError(`Another reviewer gave person ${entry.id} a different verdict. Look again.`);
    }
    // The next poll brings the whole row. Waiting for it here would delay the next entry.
    updateRow(entry.id, { verdict, is_reopened: false, has_conflict: conflict_ids.length > 0 });
    const next = findNextUnreviewed();
    await openEntry(next?.id ?? entry.id);
    showMessage(`Saved: person ${entry.id} ${verdict}${next ? "" : ". None in this list is left to review."}`);
  });
}

export function rejectSelection() {
  const seen = [...state.selection.values()].map(describeSeen);
  if (!seen.length) return;
  runAction("verdicts", { verdict: "rejected", seen, is_bulk: true }, async ({ changed_ids }) => {
    await fetchChanges();
    setState({ selection: new Map() });
    const keptCount = seen.filter(({ id }) => state.entriesById.get(id)?.verdict !== "rejected").length;
    const kept = keptCount ? ` ${keptCount} left alone: confirmed, or changed since you selected them.` : "";
    showMessage(`Saved: ${formatCount(changed_ids.length, "entry", "entries")} rejected.${kept}`);
  });
}

export function stepHistory(direction) {
  runAction(direction, {}, ({ kind, ids }) => {
    const subject = ids.length > 1 && !(kind in ACTION_NAMES) ? `${ids.length} entries` : `person ${ids[0]}`;
    return showResult(
      `${direction === "undo" ? "Undid" : "Redid"} ${ACTION_NAMES[kind] ?? `"${kind}" for`} ${subject}`,
      ids[0],
    );
  });
}

export const mergeEntries = (id, otherId) =>
  runAction(`people/${id}/merge/${otherId}`, {}, (result) =>
    showResult(`Saved: merged as person ${result.id}`, result.id),
  );

export const splitTrack = (id, track) =>
  runAction(`people/${id}/split/${track}`, {}, (result) =>
    showResult(`Saved: split off as person ${result.id}`, result.id),
  );

export const addPerson = (image, box) =>
  runAction(`${image}/people`, { box }, async ({ id, is_new }) => {
    const text = is_new ? `added person ${id}` : `person ${id} was already listed there, and is now confirmed`;
    await showResult(`Saved: ${text}`, id);
    setView("review");
  });

export function savePlacement() {
  const { id, position, radius } = state.placement;
  runAction(`people/${id}/position`, { latitude: position[0], longitude: position[1], error_m: radius }, () => {
    setState({ placement: null });
    return showResult(`Saved: the position of person ${id}`, id);
  });
}

export function setNoteDraft(id, text) {
  setState({ noteDrafts: { ...state.noteDrafts, [id]: text } });
}

// Not blocked by `isBusy`, since leaving an entry saves its draft during another action.
export async function saveNote(id) {
  const text = state.noteDrafts[id]?.trim();
  if (!text) return;
  setNoteDraft(id, "");
  try {
    const result = await postAction(`people/${id}/notes`, { text });
    showMessage(`Saved: note on person ${result.id}`);
  } catch (error) {
    setNoteDraft(id, `${text} ${state.noteDrafts[id]}`.trim());
    showError(`NOT saved: the note on person ${id}: ${error.message}`);
  }
}

export function copyText(text) {
  // `navigator.clipboard` is unavailable to a tablet that loads the page over plain HTTP.
  const field = Object.assign(document.createElement("textarea"), {
    value: text,
    readOnly: true,
    className: "offscreen",
  });
  (document.querySelector("dialog[open]") ?? document.body).append(field);
  field.select();
  const isCopied = document.execCommand("copy");
  field.remove();
  if (isCopied) showMessage(`Copied: ${text}`);
  else showError(`Could not copy: ${text}`);
}
