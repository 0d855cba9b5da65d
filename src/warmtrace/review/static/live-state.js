// The single state shown in the status banner, and the sounds for its transitions.

import { playSignal } from "./sound.js";
import { setState, state } from "./store.js";

const ALARM_REPEAT_MS = 10_000;
const ALARM_STATES = new Set(["unreachable", "search_dead", "stalled", "stream_lost", "camera_lost", "job_failed"]);

let previousState = null;
let lastSignalAt = 0;

export const isAlarmState = (name) => ALARM_STATES.has(name);

export function getLiveState() {
  if (state.connection === "unreachable") return "unreachable";
  const job = findEndedJob();
  return state.status?.live?.state ?? (job ? (job.errors.length ? "job_failed" : "job_finished") : null);
}

// A job with errors stays until it is dismissed. A success is shown once no other job is left.
export function findEndedJob() {
  const jobs =
    state.status?.jobs.filter((job) => job.state !== "cancelled" && !state.dismissedJobIds.includes(job.id)) ?? [];
  return (
    jobs.find((job) => job.errors.length) ?? (jobs.every((job) => job.state === "finished") ? jobs.at(-1) : undefined)
  );
}

export function signalLiveState() {
  const current = getLiveState();
  const hasChanged = current !== previousState;
  previousState = current;
  if (hasChanged) setState({ isAlarmSilenced: false });
  if (hasChanged && state.status?.live) navigator.wakeLock?.request().catch(() => {});
  // With no search running, a closed server needs one signal only.
  const shouldRepeat = isAlarmState(current) && state.status?.live && !state.isAlarmSilenced;
  if (current && (hasChanged || (shouldRepeat && performance.now() - lastSignalAt > ALARM_REPEAT_MS))) {
    lastSignalAt = performance.now();
    playSignal(isAlarmState(current) ? "alarm" : current);
  }
}
