// The annotated image of a live stream.

import { buildSearchUrl } from "../api.js";
import { getLiveState } from "../live-state.js";
import { state } from "../store.js";
import { html, useEffect, useState } from "./widgets.js";

const REFRESH_INTERVAL_MS = 250;

export function LiveImage() {
  const [src, setSrc] = useState(null);
  useEffect(() => {
    let timer;
    const loader = new Image();
    const requestImage = () => (loader.src = buildSearchUrl("live.jpg", { time: Date.now() }));
    loader.onerror = () => (timer = setTimeout(requestImage, REFRESH_INTERVAL_MS));
    loader.onload = () => {
      setSrc(loader.src);
      loader.onerror();
    };
    requestImage();
    return () => {
      clearTimeout(timer);
      loader.onload = loader.onerror = null;
    };
  }, []);
  const isCurrent = ["searching", "camera_lost"].includes(getLiveState());
  return html`<div id="live" class=${isCurrent ? "" : "stale"}>
    ${src && html`<img src=${src} alt="What the drone sees now" />`}
    ${!isCurrent && html`<b>No live picture</b>`}
  </div>`;
}

export function LiveView() {
  const outages = state.status?.outages ?? [];
  return html`<main class="live-view">
    <${LiveImage} />
    ${outages.length > 0 &&
      html`<section class="panel"><h2>Outages</h2><ul>${outages.toReversed().map((text) =>
      html`<li>${text}</li>`)}</ul></section>`}
  </main>`;
}
