// The banner under the top bar: the state of the search, and new detections.

import { postSearchJson } from "../api.js";
import { getAlertReason } from "../filters.js";
import { findEndedJob, getLiveState, isAlarmState } from "../live-state.js";
import { selectEntry } from "../navigation.js";
import { setState, showError, state } from "../store.js";
import { formatClock } from "../text.js";
import { JobProgress, cancelJob, isJobActive } from "./job-list.js";
import { html } from "./widgets.js";

const SOUND_LABELS = { locked: "Tap to allow sound", on: "Sound is on", off: "Sound is off" };

function describeState(name, live) {
  if (name === "unreachable")
    return ["No connection to warmtrace", "This page is out of date, and nothing can be saved."];
  if (name === "job_finished") return ["Finished searching", findEndedJob().label];
  if (name === "job_failed") return ["Not everything was searched", findEndedJob().errors[0]];
  const since = formatClock(live.since);
  return {
    waiting: ["Waiting for video", "Nothing is being searched yet."],
    searching: ["Searching live", live.cameras.join(" and ")],
    camera_lost: [
      `The ${live.lost_cameras[0]} camera is lost`,
      `Since ${since}. Only the other camera is being searched.`,
    ],
    stream_lost: ["The stream is lost", `Nothing has been searched since ${since}. Reconnecting.`],
    stalled: ["The search is stuck", `Video is arriving, but nothing has been searched since ${since}.`],
    search_dead: ["The search has stopped", `Nothing has been searched since ${since}. Start it again.`],
  }[name];
}

function dismissEndedSearches() {
  if (getLiveState() === "search_dead") postSearchJson("live/dismiss").catch((error) => showError(error.message));
  const endedJobs = state.status.jobs.filter((job) => ["finished", "failed"].includes(job.state));
  setState({ dismissedJobIds: endedJobs.map((job) => job.id) });
}

function AlertButton() {
  const [id, ...others] = state.alertIds;
  if (!id) return null;
  const lead = getAlertReason(state.entriesById.get(id));
  return html`<button id="alert"
    onClick=${() => selectEntry(id)}>
    ${lead}: person ${id}${others.length ? ` and ${others.length} more` : ""}</button>`;
}

function SoundButton() {
  // While locked, the click itself unlocks the audio.
  const toggle = () => state.sound !== "locked" && setState({ sound: state.sound === "on" ? "off" : "on" });
  return html`<button class=${state.sound === "on" ? "" : "warning"}
    onClick=${toggle}>${SOUND_LABELS[state.sound]}</button>`;
}

export function StatusBanner() {
  const { status, session, alertIds } = state;
  const name = getLiveState();
  const job = status?.jobs.find(isJobActive);
  const isRunning = Boolean(job || status?.is_running);
  if (!name && !isRunning && !alertIds.length) return null;
  const [title, detail] = name ? describeState(name, status?.live) : [isRunning ? "Searching" : "", job?.label];
  const isAlarm = isAlarmState(name);
  return html`<div id="banner" class=${isAlarm ? "alarm" : (name ?? "searching")} data-state=${name}
    role=${isAlarm ? "alert" : "status"}>
    <p><b>${title}</b> <span>${detail}</span></p>
    ${job && !job.is_live && html`<${JobProgress} job=${job} />`}
    <${AlertButton} />
    ${isAlarm && status?.live && !state.isAlarmSilenced &&
      html`<button onClick=${() => setState({ isAlarmSilenced: true })}>Silence</button>`}
    ${["search_dead", "job_failed", "job_finished"].includes(name) &&
      html`<button onClick=${dismissEndedSearches}>Dismiss</button>`}
    ${(status?.live || isRunning) && html`<${SoundButton} />`}
    ${job && session.can_manage && state.view === "live" && html`<button onClick=${() => cancelJob(job)}>Stop</button>`}
  </div>`;
}
