// Filter controls.

import { setState, showError, state } from "../store.js";
import { fetchChanges } from "../sync.js";
import { formatCount } from "../text.js";
import { html } from "./widgets.js";

const listDistinct = (values) =>
  [...new Set(values)]
    .filter(Boolean)
    .sort()
    .map((value) => [value, value]);

function Filter({ name, anyLabel, options }) {
  const onChange = ({ target }) => {
    setState({ filters: { ...state.filters, [name]: target.value }, selection: new Map() });
    target.blur();
  };
  return html`<select aria-label="Filter by ${name}" class=${state.filters[name] ? "active" : ""}
    value=${state.filters[name]} onChange=${onChange}>
    <option value="">${anyLabel}</option>
    ${options.map(([value, label]) => html`<option value=${value}>${label}</option>`)}
  </select>`;
}

export function WeakToggle() {
  const count = state.status?.weak_count;
  const onChange = ({ target }) => {
    setState({ includeWeak: target.checked });
    fetchChanges({ reload: true }).catch((error) => showError(error.message));
  };
  return (
    (count > 0 || state.includeWeak) &&
    html`<label class="checkbox"><input type="checkbox" checked=${state.includeWeak}
      onChange=${onChange} /> Show ${formatCount(count, "weak find")}</label>`
  );
}

export function FilterBar({ children }) {
  const entries = state.entries ?? [];
  const recordings = listDistinct(entries.flatMap((row) => row.recordings));
  const segments = listDistinct(entries.map((row) => row.segment));
  const tiers = [
    ["likely", "Likely"],
    ["possible", "Possible"],
    ...(entries.some((row) => row.is_clue) ? [["clue", "Colour clues"]] : []),
  ];
  const verdicts = [
    ["none", "To review"],
    ["confirmed", "Confirmed"],
    ["unsure", "Unsure"],
    ["rejected", "Rejected"],
  ];
  return html`<div class="toolbar filter-bar">
    <${Filter} name="verdict" anyLabel="Any verdict" options=${verdicts} />
    <${Filter} name="tier" anyLabel="Any tier" options=${tiers} />
    <${Filter} name="camera" anyLabel="Any camera" options=${[
      ["thermal", "Thermal"],
      ["visible", "Visible"],
      ["both", "Both cameras"],
    ]} />
    ${recordings.length > 1 && html`<${Filter} name="recording" anyLabel="Any recording" options=${recordings} />`}
    ${segments.length > 0 && html`<${Filter} name="segment" anyLabel="Any segment" options=${segments} />`}
    <${WeakToggle} />
    ${children}
  </div>`;
}
