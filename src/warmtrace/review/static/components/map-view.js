// The full-size map with its layers, segments, gaps and manual placement.

import { savePlacement } from "../actions.js";
import { selectEntry, setView } from "../navigation.js";
import { setPreferences, setState, state } from "../store.js";
import { formatArea, formatPercent } from "../text.js";
import { FilterBar } from "./filter-bar.js";
import { Crop } from "./images.js";
import { MapCanvas } from "./map-canvas.js";
import { StatusBadge, html, useState } from "./widgets.js";

const DEFAULT_RADIUS_M = 20;
const LAYER_LABELS = {
  basemap: "Your map",
  terrain: "Hillshade and contours",
  thermal: "Thermal footage",
  visible: "Visible footage",
  coverage: "Chance of detection (POD)",
  segments: "Segments",
  gaps: "Gaps",
  flights: "Flight line",
  grid: "Coordinate grid",
};

export function startPlacement({ id, position, error_m }) {
  setView("map");
  setState({ placement: { id, position, radius: Math.ceil(error_m ?? DEFAULT_RADIUS_M), text: null } });
}

function parsePosition(text) {
  const match = text.match(/^\s*(-?\d+(?:\.\d+)?)\s*[,\s]\s*(-?\d+(?:\.\d+)?)\s*$/);
  return match && Math.abs(match[1]) <= 90 && Math.abs(match[2]) <= 180 ? [Number(match[1]), Number(match[2])] : null;
}

function PlacementForm({ placement }) {
  const update = (changes) => setState({ placement: { ...placement, ...changes } });
  const onSubmit = (event) => {
    event.preventDefault();
    savePlacement();
  };
  return html`<form class="toolbar notice warning" onSubmit=${onSubmit}>
    <b class="spacer">Tap the map where person ${placement.id} is.</b>
    <label>Latitude, longitude <input required
      value=${placement.text ?? placement.position?.map((value) => value.toFixed(6)).join(", ")}
      onInput=${({ target }) => update({ text: target.value, position: parsePosition(target.value) })} /></label>
    <label>Within (m) <input type="number" required min="1" max="10000" value=${placement.radius || ""}
      onInput=${({ target }) => update({ radius: target.valueAsNumber })} /></label>
    <button class="primary" disabled=${!placement.position}>Save position</button>
    <button type="button" onClick=${() => setState({ placement: null })}>Cancel</button>
  </form>`;
}

function LayerToggles({ map }) {
  const { hiddenLayers } = state.preferences;
  const toggle = (name, isShown) =>
    setPreferences({
      hiddenLayers: isShown ? hiddenLayers.filter((other) => other !== name) : [...hiddenLayers, name],
    });
  const names = Object.keys(LAYER_LABELS).filter(
    (name) => name === "grid" || name in map.tile_versions || map[name]?.length,
  );
  return html`<section class="panel">
    <h2>Layers</h2>
    ${names.map(
      (name) => html`<label class="checkbox">
        <input type="checkbox" checked=${!hiddenLayers.includes(name)}
          onChange=${({ target }) => toggle(name, target.checked)} /> ${LAYER_LABELS[name]}
      </label>`,
    )}
    <ul class="legend">${map.legend.map(({ color, label }) =>
      html`<li><i style=${{ background: color }} />${label}</li>`)}</ul>
    <p><small>${map.caveat}</small></p>
    ${map.errors.map((text) => html`<p class="notice danger">${text}</p>`)}
  </section>`;
}

function FeatureTable({ title, features, columns, onFocus }) {
  const [[, getName], ...others] = Object.entries(columns);
  return (
    features.length > 0 &&
    html`<section class="panel">
    <h2>${title}</h2>
    <table>
      <thead><tr>${Object.keys(columns).map((heading) => html`<th>${heading}</th>`)}</tr></thead>
      <tbody>
        ${features.map(
          (feature) => html`<tr>
            <td><button class="link"
              onClick=${() => onFocus({ ...feature })}>${getName(feature.properties)}</button></td>
            ${others.map(([, getValue]) => html`<td>${getValue(feature.properties)}</td>`)}
          </tr>`,
        )}
      </tbody>
    </table>
  </section>`
  );
}

const formatPod = ({ pod }) => (pod === null ? "unknown" : formatPercent(pod));
const SEGMENT_COLUMNS = {
  Segment: ({ name }) => name,
  Covered: ({ covered_fraction }) => formatPercent(covered_fraction),
  POD: formatPod,
};
const GAP_COLUMNS = { Gap: ({ rank }) => `Gap ${rank}`, Area: ({ area_m2 }) => formatArea(area_m2), POD: formatPod };

function EntrySummary({ entry }) {
  return html`<section class="panel">
    <h2>Person ${entry.id} <${StatusBadge} row=${entry} /></h2>
    <div class="card-crops">${entry.views.map((view) => html`<${Crop} view=${view} />`)}</div>
    <div class="button-row compact">
      <button onClick=${() => selectEntry(entry.id)}>Review</button>
      <button onClick=${() => startPlacement(entry)}>${entry.position ? "Move" : "Place on map"}</button>
    </div>
  </section>`;
}

export function MapView() {
  const { map, entry, absence, placement } = state;
  const [focus, setFocus] = useState(null);
  if (!map) return html`<main />`;
  const hasContent = map.bounds || placement || state.entries.some((row) => row.position);
  return html`<main class="map-view">
    ${placement ? html`<${PlacementForm} placement=${placement} />` : html`<${FilterBar} />`}
    ${hasContent ? html`<${MapCanvas} focus=${focus} />`
      : html`<div class="empty-state"><h1>No map yet</h1><p>None of the footage says where the drone was.</p></div>`}
    <aside>
      ${entry && !absence && html`<${EntrySummary} entry=${entry} />`}
      <${LayerToggles} map=${map} />
      <${FeatureTable} title="Segments" features=${map.segments} columns=${SEGMENT_COLUMNS} onFocus=${setFocus} />
      <${FeatureTable} title="Gaps worth flying again" features=${map.gaps} columns=${GAP_COLUMNS}
        onFocus=${setFocus} />
    </aside>
  </main>`;
}
