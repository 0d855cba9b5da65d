// Exports, with a statement of who is in each.

import { buildSearchUrl, getSearchJson } from "../api.js";
import { closeDialog, state } from "../store.js";
import { Choice, Dialog, ErrorNotice, html, useRequest, useState } from "./widgets.js";

const LEVELS = [
  ["confirmed", "Confirmed only"],
  ["likely", "Confirmed and likely"],
  ["all", "All"],
];
const FORMATS = [
  ["caltopo", "CalTopo", "People, flight, coverage, gaps"],
  ["gpx", "GPX", "For a GPS receiver or phone"],
  ["kmz", "Google Earth", "With pictures"],
  ["cot", "ATAK", "A data package"],
  ["sheet", "Paper", "A page for each person, to print"],
  ["csv", "Spreadsheet", "CSV"],
  ["geojson", "GeoJSON", "For GIS"],
];

export function HandoverDialog() {
  const [level, setLevel] = useState("likely");
  const [format, setFormat] = useState("caltopo");
  const query = { level, weak: Number(state.includeWeak && level === "all") };
  const { data, error, isLoading } = useRequest(
    () => getSearchJson(`exports/${format}/manifest`, query),
    [format, query, state.status?.revision],
  );
  const linkProps = format === "sheet" ? { target: "_blank" } : { download: "" };
  // The link must still be in the document when its default action runs.
  const closeAfterClick = () => setTimeout(closeDialog);
  return html`<${Dialog} title="Export">
    <h3>Who</h3>
    <${Choice} label="Who" options=${LEVELS} value=${level} onChange=${setLevel} />
    <h3>For what</h3>
    <div class="tiles">
      ${FORMATS.map(([name, title, detail]) =>
        html`<button aria-pressed=${name === format} onClick=${() => setFormat(name)}><b>${title}</b>
        <small>${detail}</small></button>`)}
    </div>
    <${ErrorNotice} text=${error} />
    <p id="manifest" class="notice ${data?.has_unplaced ? "warning" : ""}"
      aria-busy=${isLoading}>${data?.text ?? "Counting…"}</p>
    <div class="button-row">
      <a class="button primary" href=${buildSearchUrl(`exports/${format}`, query)} ...${linkProps}
        onClick=${closeAfterClick}>${format === "sheet" ? "Open to print" : "Download"}</a>
      <a class="button" href=${buildSearchUrl("report")} target="_blank"
        onClick=${closeAfterClick}>Open the full report</a>
    </div>
  <//>`;
}
