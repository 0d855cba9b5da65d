// Keyboard shortcuts.

import { giveVerdict, rejectSelection, stepHistory } from "./actions.js";
import { setView, stepEntry } from "./navigation.js";
import { openDialog, setState, state } from "./store.js";

const toggleBoxes = () => setState({ showBoxes: !state.showBoxes });

const GLOBAL_SHORTCUTS = {
  z: (event) => stepHistory(event.shiftKey ? "redo" : "undo"),
  y: () => stepHistory("redo"),
  a: () => openDialog("images", { view: state.entry?.views[0], isMarking: true }),
  b: toggleBoxes,
  g: () => setView(state.view === "gallery" ? "review" : "gallery"),
  "?": () => openDialog("settings"),
};
const SHORTCUTS_BY_VIEW = {
  review: {
    c: () => giveVerdict("confirmed"),
    r: () => giveVerdict("rejected"),
    u: () => giveVerdict("unsure"),
    n: () => document.getElementById("note")?.focus(),
    m: () => state.entry && openDialog("merge", { id: state.entry.id }),
    f: () => state.entry?.views.length && openDialog("images", { view: state.entry.views[0] }),
    arrowleft: () => stepEntry(-1),
    arrowup: () => stepEntry(-1),
    arrowright: () => stepEntry(1),
    arrowdown: () => stepEntry(1),
  },
  gallery: { r: rejectSelection, escape: () => setState({ selection: new Map() }) },
};

export function handleKeyDown(event) {
  const key = event.key.toLowerCase();
  if (event.target.matches("textarea, select, input:not([type=checkbox], [type=range])")) return;
  // Ctrl-C copies and Ctrl-R reloads. Auto-repeat must not judge a whole list.
  if (event.ctrlKey || event.metaKey || event.altKey || (event.repeat && !key.startsWith("arrow"))) return;
  if (!state.entries || state.connection === "replaced" || ["home", "footage"].includes(state.view)) return;
  const shortcuts = state.dialog ? { b: toggleBoxes } : { ...GLOBAL_SHORTCUTS, ...SHORTCUTS_BY_VIEW[state.view] };
  if (!(key in shortcuts)) return;
  event.preventDefault();
  shortcuts[key](event);
}
