// Queued, running and finished search jobs.

import { postSearchJson } from "../api.js";
import { showError, state } from "../store.js";
import { formatCount, formatDuration, formatPercent } from "../text.js";
import { html } from "./widgets.js";

const STATE_LABELS = {
  queued: "Waiting its turn",
  running: "Searching",
  stopping: "Stopping",
  finished: "Done",
  cancelled: "Cancelled",
  failed: "Failed",
};

export const isJobActive = (job) => ["running", "stopping"].includes(job.state);
export const cancelJob = (job) => postSearchJson(`jobs/${job.id}/cancel`).catch((error) => showError(error.message));

export function JobProgress({ job: { frame_count, total_frames, remaining_s } }) {
  const fraction = total_frames ? Math.min(frame_count / total_frames, 1) : null;
  const text = fraction === null ? formatCount(frame_count, "frame") : formatPercent(fraction);
  return html`<span class="job-progress">
    ${fraction !== null && html`<progress value=${fraction} />`}
    ${frame_count ? text : "Starting"}${remaining_s !== null && `, ${formatDuration(remaining_s)} left`}
  </span>`;
}

export function JobList() {
  const jobs = state.status?.jobs ?? [];
  return (
    jobs.length > 0 &&
    html`<section id="jobs" class="panel">
    <h1>Progress</h1>
    ${jobs.map(
      (job) => html`<div key=${job.id} class="job" data-state=${job.state}>
        <div class="toolbar">
          <b class="spacer">${job.label}</b>
          ${isJobActive(job) && html`<${JobProgress} job=${job} />`}
          <span class="badge ${job.errors.length ? "flag" : job.state === "finished" ? "confirmed" : "possible"}">
            ${job.state === "finished" && job.errors.length ? "Partly done" : STATE_LABELS[job.state]}
          </span>
          ${["queued", "running"].includes(job.state) &&
            html`<button onClick=${() => cancelJob(job)}>${job.is_live ? "Stop" : "Cancel"}</button>`}
        </div>
        ${job.errors.map((text) => html`<p class="notice danger">${text}</p>`)}
        ${job.notes.map((text) => html`<p><small>${text}</small></p>`)}
      </div>`,
    )}
  </section>`
  );
}
