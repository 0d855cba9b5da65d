// Entry point: the root component and the global event listeners.

import { requestJson } from "./api.js";
import { ActionBar } from "./components/action-bar.js";
import { FootageView } from "./components/footage-view.js";
import { GalleryView } from "./components/gallery-view.js";
import { HandoverDialog } from "./components/handover-dialog.js";
import { Header, WarningsDialog } from "./components/header.js";
import { HomeView } from "./components/home-view.js";
import { ImageViewer } from "./components/image-viewer.js";
import { LiveView } from "./components/live-view.js";
import { MapView } from "./components/map-view.js";
import { MergeDialog } from "./components/merge-dialog.js";
import { ReviewView } from "./components/review-view.js";
import { SettingsDialog } from "./components/settings-dialog.js";
import { StatusBanner } from "./components/status-banner.js";
import { OverruleDialog } from "./components/verdict-notices.js";
import { html } from "./components/widgets.js";
import { handleKeyDown } from "./keyboard.js";
import { unlockSound } from "./sound.js";
import { openDialog, setPreferences, setState, state, subscribe } from "./store.js";
import { startPolling } from "./sync.js";
import { useState } from "./vendor/preact/hooks.js";
import { render } from "./vendor/preact/preact.js";

const VIEWS = {
  review: ReviewView,
  gallery: GalleryView,
  map: MapView,
  live: LiveView,
  footage: FootageView,
  home: HomeView,
};
const DIALOGS = {
  handover: HandoverDialog,
  images: ImageViewer,
  merge: MergeDialog,
  overrule: OverruleDialog,
  settings: SettingsDialog,
  warnings: WarningsDialog,
};

function BlockingNotice({ title, text }) {
  return html`<main class="empty-state" role="alert">
    <h1>${title}</h1>
    <p>${text}</p>
    <button class="primary" onClick=${() => location.assign(".")}>Load again</button>
  </main>`;
}

function App() {
  const [, setRenderCount] = useState(0);
  subscribe(() => setRenderCount((count) => count + 1));
  const { session, connection, dialog } = state;
  if (connection === "replaced") {
    const text = `This page showed "${session.search.name}". It can save nothing now.`;
    return html`<${BlockingNotice} title="Another search is open now" text=${text} />`;
  }
  if (connection === "closed") {
    return html`<main class="empty-state"><h1>warmtrace has closed</h1>
      <p>Everything is saved. You can close this tab.</p></main>`;
  }
  if (connection === "unauthorized") {
    return html`<${BlockingNotice} title="This link has expired"
      text="warmtrace was restarted. Open the new link, with its token." />`;
  }
  if (!session?.search && !session?.can_manage) {
    return html`<${BlockingNotice} title="No search is open"
      text="Open one in warmtrace on the laptop, then load this page again." />`;
  }
  return html`<div class="shell ${state.showBoxes ? "" : "boxes-hidden"}">
    <${Header} />
    <${StatusBanner} />
    <${VIEWS[state.view]} />
    <${ActionBar} />
    ${dialog && html`<${DIALOGS[dialog.name]} key=${dialog.name} ...${dialog} />`}
  </div>`;
}

function getInitialView({ search, can_manage }) {
  const requested = location.hash.slice(1);
  if (!search) return "home";
  const views = ["gallery", "map", "live", ...(can_manage ? ["footage", "home"] : [])];
  return views.includes(requested) ? requested : "review";
}

setPreferences({});
addEventListener("keydown", handleKeyDown);
for (const type of ["click", "keydown"]) addEventListener(type, unlockSound);
addEventListener("beforeunload", (event) => Object.values(state.noteDrafts).some(Boolean) && event.preventDefault());
// A clicked button keeps the focus, and Space or Enter would then repeat its verdict.
addEventListener("click", (event) => event.detail && event.target.closest("footer button")?.blur());

const session = await requestJson("session");
setState({ session, view: getInitialView(session) });
if (session.search) {
  document.title = `${session.search.name}: warmtrace`;
  startPolling();
  if (!session.is_local && !state.preferences.hasChosenName) openDialog("settings");
}
render(html`<${App} />`, document.getElementById("app"));
