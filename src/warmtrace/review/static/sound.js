// Audible signals. Browsers allow audio only after a user gesture.

import { setState, state } from "./store.js";

const TONE_S = 0.16;
const GAIN = 0.4;
const FREQUENCIES_HZ = {
  detection: [880, 1320],
  waiting: [523],
  searching: [523, 659, 784],
  job_finished: [784, 659, 523],
  alarm: [440, 311, 440, 311],
};

let context = null;

export function unlockSound() {
  context ??= new AudioContext();
  context.resume();
  // Deferred: rendering between a click and its change event would reset a clicked checkbox.
  if (state.sound === "locked") setTimeout(() => setState({ sound: "on" }));
}

export function playSignal(name) {
  if (state.sound !== "on") return;
  FREQUENCIES_HZ[name].forEach((frequency, index) => {
    const oscillator = new OscillatorNode(context, { frequency, type: name === "alarm" ? "square" : "sine" });
    oscillator.connect(new GainNode(context, { gain: GAIN })).connect(context.destination);
    const startS = context.currentTime + index * TONE_S;
    oscillator.start(startS);
    oscillator.stop(startS + 0.85 * TONE_S);
  });
}
