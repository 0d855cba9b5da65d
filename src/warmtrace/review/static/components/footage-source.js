// Choosing a card or a stream, and the result of inspecting a card.

import { requestJson } from "../api.js";
import { capitalize, formatCount, formatDuration } from "../text.js";
import { BrowseButton } from "./file-browser.js";
import { replaceSettingNames } from "./footage-options.js";
import { ErrorNotice, html, useEffect, useRequest, useState } from "./widgets.js";

const DRIVE_POLL_MS = 2000;
const STREAM_FIELDS = [
  ["thermal", "Thermal stream", "rtsp://192.168.1.20:8554/ir"],
  ["visible", "Visible stream", "rtmp://192.168.1.20/live/drone"],
  ["telemetry", "MAVLink telemetry, if the stream has no position", "udp://0.0.0.0:14550"],
];

export function CardPicker({ card, onChoose }) {
  const [pollCount, setPollCount] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setPollCount((count) => count + 1), DRIVE_POLL_MS);
    return () => clearInterval(timer);
  }, []);
  const { data } = useRequest(() => requestJson("local/drives"), [pollCount]);
  const cards = data?.filter((drive) => drive.is_removable) ?? [];
  return html`<div class="tiles">
      ${cards.map((drive) =>
        html`<button aria-pressed=${drive.path === card} onClick=${() => onChoose(drive.path)}><b>${drive.name}</b>
        <small>${drive.path}</small></button>`)}
      <${BrowseButton} title="Choose footage" kind="footage" directoryLabel="Use this folder" onChoose=${onChoose}>
        <b>Browse…</b><small>A folder, a video or a photo</small>
      <//>
    </div>
    ${data && !cards.length && !card &&
      html`<small>No memory card is in. Put one in, and it will appear here.</small>`}`;
}

export function StreamFields({ stream, onChange }) {
  return html`<div class="fields">
    ${STREAM_FIELDS.map(
      ([name, label, example]) => html`<label>${label}
        <input placeholder=${example} autocomplete="off" spellcheck=${false} value=${stream[name] ?? ""}
          onInput=${({ target }) => onChange({ ...stream, [name]: target.value.trim() })} />
      </label>`,
    )}
  </div>`;
}

function describeCamera([camera, { kind, frames, duration_s }]) {
  const amount = kind === "video" ? `${formatDuration(duration_s ?? 0)} of video` : formatCount(frames, "picture");
  return `${capitalize(camera)}: ${amount}`;
}

export function Inspection({ card, request: { data, error, isLoading } }) {
  if (isLoading && !data) return html`<p role="status">Reading ${card}…</p>`;
  if (error) return html`<${ErrorNotice} text=${error} />`;
  return html`<div id="inspection" class="stack" aria-busy=${isLoading}>
    <h3>${formatCount(data.recordings.length, "recording")} in ${card}</h3>
    ${data.errors.map((text) => html`<${ErrorNotice} text=${text} />`)}
    <div class="recordings">
      ${data.recordings.map(
        (recording) => html`<div class="recording">
          <div class="toolbar">
            <b>${recording.name}</b>
            <small class="spacer">${Object.entries(recording.details).map(describeCamera).join(". ")}</small>
            <span class="badge ${recording.missing.length ? "flag" : "confirmed"}">
              ${recording.missing.length ? "Needs attention" : "Ready"}</span>
          </div>
          ${recording.missing.map((text) =>
            html`<p class="notice warning">${capitalize(replaceSettingNames(text))}</p>`)}
        </div>`,
      )}
    </div>
    ${
      data.skipped.length > 0 &&
      html`<details><summary>${formatCount(data.skipped.length, "file")} will be skipped</summary>
      <ul>${data.skipped.map(({ path, reason }) => html`<li>${path}: ${reason}</li>`)}</ul>
    </details>`
    }
  </div>`;
}
