// The reviewer's name and preferences, sharing with other devices, and the keyboard reference.

import { requestJson } from "../api.js";
import { closeDialog, setPreferences, state } from "../store.js";
import { Choice, Dialog, ErrorNotice, html, useRequest, useState } from "./widgets.js";

const MAX_NAME_LENGTH = 40;
const COORDINATE_FORMATS = ["Decimal degrees", "Degrees, minutes", "MGRS"].map((format) => [format, format]);
const SHORTCUTS = {
  "C R U": "Confirm, reject, unsure",
  "← →": "Previous, next",
  "Z Y": "Undo, redo",
  G: "Gallery or single view",
  F: "The whole picture",
  B: "Hide or show boxes",
  N: "Write a note",
  M: "Merge",
  A: "Add a missed person",
};

function NameForm() {
  const { reviewer, hasChosenName } = state.preferences;
  const [name, setName] = useState(hasChosenName ? reviewer : "");
  const others = state.status?.other_reviewers ?? [];
  // The server keys undo histories by name.
  const isTaken = others.includes(name.trim());
  const onSubmit = (event) => {
    event.preventDefault();
    setPreferences({ reviewer: name.trim(), hasChosenName: true });
    closeDialog();
  };
  return html`<form class="stack" onSubmit=${onSubmit}>
    <label for="name"><h3>Your name</h3></label>
    <div class="input-row">
      <input id="name" autofocus=${!hasChosenName} maxlength=${MAX_NAME_LENGTH} placeholder=${reviewer} value=${name}
        onInput=${({ target }) => setName(target.value)} />
      <button class="primary" disabled=${!name.trim() || isTaken}>Save name</button>
    </div>
    <${ErrorNotice} text=${isTaken && "Someone else is reviewing under that name."} />
    <small>It is shown with your verdicts and notes. ${others.length > 0 && `Also reviewing: ${others.join(", ")}.`}</small>
  </form>`;
}

function Sharing() {
  const [change, setChange] = useState(undefined);
  const { data, error } = useRequest(() => requestJson("local/sharing", change), [change]);
  return html`<section class="stack">
    <h3>Review on a tablet or phone</h3>
    <${ErrorNotice} text=${error} />
    ${
      data?.url
        ? html`<div class="sharing">
          <img src=${data.qr_code} alt="QR code of the link" />
          <div class="stack">
            <p>Join the same network, then scan this or type the link.
              Anyone who has it can review, but cannot see this computer's files.</p>
            <code id="share-url">${data.url}</code>
            ${data.can_stop && html`<button onClick=${() => setChange({ address: null })}>Stop sharing</button>`}
          </div>
        </div>`
        : html`<small>
          ${data?.addresses.length === 0 ? "This computer is on no network." : "Use a network that you trust."}</small>
          <div class="button-row">
            ${data?.addresses.map(({ name, address }) =>
              html`<button onClick=${() => setChange({ address })}>Share on ${name} (${address})</button>`)}
          </div>`
    }
  </section>`;
}

export function SettingsDialog() {
  return html`<${Dialog} title="Settings">
    <${NameForm} />
    <h3>Coordinates and map grid</h3>
    <${Choice} label="Coordinates" options=${COORDINATE_FORMATS} value=${state.preferences.coordinateFormat}
      onChange=${(coordinateFormat) => setPreferences({ coordinateFormat })} />
    ${state.session.can_manage && html`<${Sharing} />`}
    <section class="shortcuts">
      <h3>Keys</h3>
      <dl>${Object.entries(SHORTCUTS).map(([keys, text]) =>
        html`<div><dt>${keys.split(" ").map((key) => html`<kbd>${key}</kbd>`)}</dt><dd>${text}</dd></div>`)}</dl>
    </section>
  <//>`;
}
