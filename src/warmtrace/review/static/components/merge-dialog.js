// Previews a merge before it is saved.

import { mergeEntries } from "../actions.js";
import { getSearchJson } from "../api.js";
import { closeDialog, state } from "../store.js";
import { Crop } from "./images.js";
import { Dialog, ErrorNotice, StatusBadge, html, useRequest, useState } from "./widgets.js";

function Candidate({ row }) {
  return html`<figure>
    <figcaption><b>Person ${row.id}</b> <${StatusBadge} row=${row} /></figcaption>
    <div class="card-crops">${row.views.map((view) => html`<${Crop} view=${view} />`)}</div>
  </figure>`;
}

function Preview({ preview }) {
  const coordinates = preview.coordinates[state.preferences.coordinateFormat];
  const shifts = Object.entries(preview.shift_m).map(
    ([id, distanceM]) => `${Math.round(distanceM)} m from person ${id}`,
  );
  const position = coordinates ? `, at ${coordinates}: ${shifts.join(" and ")}` : "";
  return html`<div id="merge-preview" class="notice">
    ${preview.distance_m !== null && html`<b>They are ${Math.round(preview.distance_m)} m apart.</b>`}
    <span>The result is person ${preview.id}, ${preview.status}${position}. ${preview.accuracy}</span>
  </div>`;
}

export function MergeDialog({ id, otherId: initialId }) {
  const [text, setText] = useState(String(initialId ?? ""));
  const otherId = Number(text);
  const rows = [id, otherId].map((each) => state.entriesById.get(each)).filter(Boolean);
  const { data, error, isLoading } = useRequest(
    () => otherId > 0 && getSearchJson(`people/${id}/merge/${otherId}`),
    [otherId, rows.map((row) => row.revision)],
  );
  const preview = !isLoading && data;
  const onSubmit = (event) => {
    event.preventDefault();
    if (!preview) return;
    closeDialog();
    mergeEntries(id, otherId);
  };
  return html`<${Dialog} title="Merge person ${id}">
    <form class="stack" onSubmit=${onSubmit}>
      <label>Same person as number <input type="number" min="1" required autofocus value=${text}
        onInput=${(event) => setText(event.target.value)} /></label>
      <div class="merge-candidates">${rows.map((row) => html`<${Candidate} row=${row} />`)}</div>
      ${preview && html`<${Preview} preview=${preview} />`}
      <${ErrorNotice} text=${!isLoading && error} />
      <div class="button-row"><button class="primary" disabled=${!preview}>Merge them</button></div>
    </form>
  <//>`;
}
