// The bottom bar: verdicts, undo and redo, and the result of the last action.

import { canGiveVerdict, giveVerdict, rejectSelection, stepHistory } from "../actions.js";
import { stepEntry } from "../navigation.js";
import { openDialog, setState, state } from "../store.js";
import { IconButton, html } from "./widgets.js";

const VERDICTS = [
  ["confirmed", "Confirm", "C"],
  ["rejected", "Reject", "R"],
  ["unsure", "Unsure", "U"],
];

function VerdictButtons() {
  return html`<div class="verdicts">
    <${IconButton} icon="previous" label="Previous" compact onClick=${() => stepEntry(-1)} />
    ${VERDICTS.map(
      ([
        verdict,
        label,
        key,
      ]) => html`<button class="verdict ${verdict}" disabled=${!canGiveVerdict()} onClick=${() => giveVerdict(verdict)}>
        ${label} <kbd>${key}</kbd>
      </button>`,
    )}
    <${IconButton} icon="next" label="Next" compact onClick=${() => stepEntry(1)} />
  </div>`;
}

function SelectionButtons() {
  const count = state.selection.size;
  return html`<div class="verdicts">
    <button class="verdict rejected" disabled=${!count}
      onClick=${rejectSelection}>Reject ${count} selected <kbd>R</kbd></button>
    <button disabled=${!count} onClick=${() => setState({ selection: new Map() })}>Clear</button>
  </div>`;
}

export function ActionBar() {
  const { view, message, status, entry, showBoxes } = state;
  const output = html`<output id="message" class=${message?.isError ? "danger" : ""}
    role="status">${message?.text}</output>`;
  if (!["review", "gallery", "map"].includes(view)) return message?.isError && html`<footer>${output}</footer>`;
  return html`<footer>
    ${view === "review" && html`<${VerdictButtons} />`}
    ${view === "gallery" && html`<${SelectionButtons} />`}
    ${output}
    <div class="footer-tools">
      <${IconButton} icon="undo" label="Undo" shortcut="Z" disabled=${!status?.can_undo}
        onClick=${() => stepHistory("undo")} />
      <${IconButton} icon="redo" label="Redo" shortcut="Y" compact disabled=${!status?.can_redo}
        onClick=${() => stepHistory("redo")} />
      <${IconButton} icon="boxes" label="Boxes" shortcut="B" aria-pressed=${showBoxes}
        onClick=${() => setState({ showBoxes: !showBoxes })} />
      <${IconButton} icon="add" label="Add a missed person" shortcut="A"
        onClick=${() => openDialog("images", { view: entry?.views[0], isMarking: true })} />
    </div>
  </footer>`;
}
