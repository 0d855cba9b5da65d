// Application state. Components read `state`; `setState` re-renders the page.

const PREFERENCES_KEY = "warmtrace.preferences";

export const EMPTY_FILTERS = { verdict: "", tier: "", camera: "", recording: "", segment: "" };

function loadPreferences() {
  const suffix = 1000 + Math.floor(Math.random() * 9000);
  return {
    clientId: crypto.getRandomValues(new Uint32Array(2)).join("-"),
    reviewer: `Reviewer ${suffix}`,
    theme: matchMedia("(prefers-color-scheme: dark)").matches ? "night" : "day",
    coordinateFormat: "Decimal degrees",
    hiddenLayers: [],
    ...JSON.parse(localStorage.getItem(PREFERENCES_KEY)),
  };
}

export const state = {
  preferences: loadPreferences(),
  session: null, // { search, can_manage, is_local }
  connection: "connected", // or "unreachable", "replaced", "unauthorized", "closed"
  status: null, // the latest response from the search's `status` endpoint
  entries: null, // sorted by score alone, so that a verdict does not move its entry
  entriesById: new Map(),
  filters: EMPTY_FILTERS,
  includeWeak: false,
  view: "review",
  entry: null, // details of the entry on screen: the only target of a single verdict
  absence: null, // why `entry` is no longer listed
  selection: new Map(), // gallery: id to the row as it was when selected
  alertIds: [],
  noteDrafts: {},
  map: null,
  placement: null, // { id, position, radius } while a position is being set manually
  dialog: null, // { name, ...props }
  message: null,
  showBoxes: true,
  sound: "locked", // or "on", "off"
  isAlarmSilenced: false,
  dismissedJobIds: [],
};

let listener = () => {};

export function subscribe(callback) {
  listener = callback;
}

export function setState(changes) {
  Object.assign(state, changes);
  listener();
}

export function setPreferences(changes) {
  const preferences = { ...state.preferences, ...changes };
  localStorage.setItem(PREFERENCES_KEY, JSON.stringify(preferences));
  document.documentElement.dataset.theme = preferences.theme;
  setState({ preferences });
}

export const showMessage = (text) => setState({ message: { text, isError: false } });
export const showError = (text) => setState({ message: { text, isError: true } });
export const openDialog = (name, props = {}) => setState({ dialog: { name, ...props } });
export const closeDialog = () => setState({ dialog: null });
