// The open entry's position and notes.

import { copyText, saveNote, setNoteDraft } from "../actions.js";
import { buildSearchUrl } from "../api.js";
import { openDialog, state } from "../store.js";
import { formatDate } from "../text.js";
import { startPlacement } from "./map-view.js";
import { Icon, html, useEffect } from "./widgets.js";

const MAX_NOTE_LENGTH = 2000;

export function PositionPanel({ entry }) {
  const isPreferred = ({ format }) => format === state.preferences.coordinateFormat;
  const coordinates = entry.coordinates.toSorted((a, b) => isPreferred(b) - isPreferred(a));
  return html`<section class="panel" aria-label="Position">
    <div id="coordinates">
      ${coordinates.map(
        ({ format, text, copy_text }) =>
          html`<button title="Copy: ${format}" onClick=${() => copyText(copy_text)}>${text}<${Icon}
            name="copy" /></button>`,
      )}
    </div>
    <p id="accuracy">${entry.accuracy} <b>${entry.movement}</b> ${entry.segment && `In segment ${entry.segment}.`}</p>
    ${
      !state.absence &&
      html`<div class="button-row compact">
      <button onClick=${() => startPlacement(entry)}>${entry.position ? "Move" : "Place on map"}</button>
      <button onClick=${() => openDialog("merge", { id: entry.id })}>Merge</button>
      <a class="button" target="_blank" href=${buildSearchUrl(`people/${entry.id}/sheet`)}>Print sheet</a>
    </div>`
    }
  </section>`;
}

export function NotesPanel({ entry: { id, notes } }) {
  const draft = state.noteDrafts[id] ?? "";
  useEffect(() => () => saveNote(id), [id]);
  const onKeyDown = (event) => {
    if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && !event.shiftKey))) return;
    event.preventDefault();
    event.target.blur();
    saveNote(id);
  };
  return html`<section id="notes" class="panel" aria-label="Notes">
    ${notes.map(
      (note) => html`<div class="note">
        <small>${[note.reviewer, note.created_at && formatDate(note.created_at)].filter(Boolean).join(", ")}</small>
        <p>${note.text}</p>
      </div>`,
    )}
    <div class="input-row">
      <textarea id="note" rows="1" maxlength=${MAX_NOTE_LENGTH} aria-label="Add a note" placeholder="Add a note"
        value=${draft}
        onInput=${(event) => setNoteDraft(id, event.target.value)} onKeyDown=${onKeyDown} />
      <button disabled=${!draft.trim()} onClick=${() => saveNote(id)}>Save</button>
    </div>
  </section>`;
}
