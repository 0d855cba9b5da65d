// Notices about the open entry's verdict: conflicts, reopening, withdrawal.

import { saveVerdict } from "../actions.js";
import { leaveWithdrawnEntry, selectEntry } from "../navigation.js";
import { closeDialog, state } from "../store.js";
import { Dialog, html } from "./widgets.js";

const Notice = ({ children }) => html`<div class="notice warning" role="alert">${children}</div>`;

export function VerdictNotices() {
  const { entry, absence } = state;
  if (absence?.merged_into) {
    return html`<${Notice}>
      <p>Person ${entry.id} is now part of person ${absence.merged_into}.</p>
      <button onClick=${() => selectEntry(absence.merged_into)}>Open person ${absence.merged_into}</button>
    <//>`;
  }
  if (absence) {
    return html`<${Notice}>
      <p>Person ${entry.id} ${absence.is_weak ? "is now a weak find" : "was withdrawn from the list"}.${" "}
        ${!absence.is_weak && 'If you see a person here, use "Add a missed person".'}</p>
      <button onClick=${leaveWithdrawnEntry}>Next entry</button>
    <//>`;
  }
  if (entry.has_conflict) {
    const verdicts = entry.conflict.map(({ reviewer, verdict }) => `${reviewer || "Unnamed"}: ${verdict}`).join(". ");
    return html`<${Notice}><p><b>Reviewers disagree.</b> ${verdicts}. It stays marked until they agree.</p><//>`;
  }
  return (
    entry.is_reopened &&
    html`<${Notice}><p><b>Look again.</b> This entry was rejected, and has since been seen more clearly.</p><//>`
  );
}

export function OverruleDialog({ entry, verdict }) {
  const overrule = () => {
    closeDialog();
    saveVerdict(entry, verdict);
  };
  return html`<${Dialog} title="Person ${entry.id} is confirmed">
    <p>${entry.verdict_by || "Another reviewer"} confirmed this person. A ground team may be on its way.</p>
    <div class="button-row">
      <button class="primary" autofocus onClick=${closeDialog}>Keep the confirmation</button>
      <button onClick=${overrule}>Change it to ${verdict}</button>
    </div>
  <//>`;
}
