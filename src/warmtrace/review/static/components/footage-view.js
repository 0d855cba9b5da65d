// Adds footage to the open search: source, missing values, map files, and the jobs' progress.

import { buildSearchUrl, getSearchJson, postSearchJson, requestJson } from "../api.js";
import { setView } from "../navigation.js";
import { PathField } from "./file-browser.js";
import { ColorPicker, FlightFields, TemperatureFields } from "./footage-options.js";
import { CardPicker, Inspection, StreamFields } from "./footage-source.js";
import { JobList } from "./job-list.js";
import { Choice, ErrorNotice, html, useRequest, useState } from "./widgets.js";

const INSPECTION_TIMEOUT_MS = 600_000;

// The next card or stream is usually from the same drone, so the form starts with these values.
let lastSubmitted = {};

// These apply to the whole search, and are saved as soon as they are chosen.
function MapFiles({ options, onSaved }) {
  const [error, setError] = useState(null);
  const save = (name) => (paths) =>
    postSearchJson(`map-files/${name}`, { paths })
      .then(onSaved)
      .then(
        () => setError(null),
        ({ message }) => setError(message),
      );
  return html`<section class="panel">
    <h1>The area <small>optional</small></h1>
    <${PathField} label="Terrain" hint="GeoTIFF ground heights, for better positions and contours" kind="terrain"
      directoryLabel="Use all tiles in this folder" allowsMany paths=${options.terrain} onChange=${save("terrain")} />
    <${PathField} label="Search segments" hint="From CalTopo: GeoJSON, KML or GPX" kind="segments"
      paths=${options.segments} onChange=${save("segments")} />
    <${PathField} label="Your own map" hint="MBTiles or GeoTIFF, shown under the footage" kind="basemap"
      paths=${options.basemap} onChange=${save("basemap")} />
    <${ErrorNotice} text=${error} />
  </section>`;
}

function FootageForm({ initialOptions }) {
  const [options, setOptions] = useState(initialOptions);
  const [form, setForm] = useState({
    source: "card",
    card: null,
    choiceCount: 0,
    stream: {},
    logs: [],
    flight: {},
    colors: options.colors,
    temperature_c: options.temperature_c ?? [null, null],
    ...lastSubmitted,
  });
  const [error, setError] = useState(null);
  const update = (changes) => setForm((previous) => ({ ...previous, ...changes }));
  const isCard = form.source === "card";
  const card = isCard ? form.card : null;
  const [telemetry] = form.logs;
  const inspect = () =>
    card && requestJson(buildSearchUrl("inspection"), { card, telemetry, flight: form.flight }, INSPECTION_TIMEOUT_MS);
  // A card that is put in again has the same path but new content, hence `choiceCount`.
  const inspection = useRequest(inspect, [card, form.choiceCount, telemetry, form.flight, options.terrain]);
  const advice = (card && inspection.data?.recordings.flatMap((recording) => recording.missing)) || [];
  const canStart = isCard ? card && inspection.data?.recordings.length > 0 : form.stream.thermal || form.stream.visible;

  const start = async () => {
    const { flight, colors, temperature_c } = form;
    const subject = { colors, temperature_c: temperature_c.some((value) => value !== null) ? temperature_c : null };
    try {
      await postSearchJson("jobs", { ...(isCard ? { card, telemetry } : form.stream), flight, subject });
      lastSubmitted = { source: form.source, stream: form.stream, flight };
      setView(isCard ? "review" : "live");
    } catch ({ message }) {
      setError(message);
    }
  };
  return html`<section class="panel">
      <h1>Add footage</h1>
      <${Choice} label="Source" options=${[
        ["card", "Memory card"],
        ["stream", "Live stream"],
      ]} value=${form.source} onChange=${(source) => update({ source })} />
      ${
        isCard
          ? html`<${CardPicker} card=${card}
            onChoose=${(path) => update({ card: path, choiceCount: form.choiceCount + 1 })} />`
          : html`<${StreamFields} stream=${form.stream} onChange=${(stream) => update({ stream })} />`
      }
      ${card && html`<${Inspection} key=${form.choiceCount} card=${card} request=${inspection} />`}
      <details open=${advice.length > 0 || Object.keys(form.flight).length > 0 || Boolean(telemetry)}>
        <summary>Fill in what the files do not say</summary>
        <${FlightFields} flight=${form.flight} advice=${advice} onChange=${(flight) => update({ flight })} />
        ${isCard && html`<${PathField} label="Flight log" hint="If the video has no telemetry of its own"
          kind="telemetry" paths=${form.logs} onChange=${(logs) => update({ logs })} />`}
      </details>
    </section>
    <${MapFiles} options=${options} onSaved=${setOptions} />
    <section class="panel">
      <h1>The missing person <small>optional</small></h1>
      <p>The colour of a jacket, pack or tent. Patches of it are listed as clues.</p>
      <${ColorPicker} names=${options.color_names} colors=${form.colors} onChange=${(colors) => update({ colors })} />
      <details><summary>Expected temperature</summary><${TemperatureFields} range=${form.temperature_c}
        onChange=${(temperature_c) => update({ temperature_c })} /></details>
    </section>
    <div class="start-bar">
      <${ErrorNotice} text=${error} />
      <button class="primary large" disabled=${!canStart} onClick=${start}>Start searching</button>
    </div>`;
}

export function FootageView() {
  const { data, error } = useRequest(() => getSearchJson("options"), []);
  return html`<main class="page">
    <${JobList} />
    <${ErrorNotice} text=${error} />
    ${data && html`<${FootageForm} initialOptions=${data} />`}
  </main>`;
}
