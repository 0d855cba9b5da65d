// Stored frames at full resolution, with pan and zoom. A missed person can be marked in them.

import { addPerson } from "../actions.js";
import { buildSearchUrl, getSearchJson } from "../api.js";
import { closeDialog } from "../store.js";
import { createLabel, useLayer, useLeafletMap } from "./leaflet.js";
import { Choice, Dialog, ErrorNotice, IconButton, html, useEffect, useRef, useRequest, useState } from "./widgets.js";

const MAP_OPTIONS = {
  crs: L.CRS.Simple,
  minZoom: -6,
  maxZoom: 4,
  zoomSnap: 0,
  keyboard: false,
  doubleClickZoom: false,
};
const BOX_MARGIN_PX = 3;

// In L.CRS.Simple, y points up and one unit is one frame pixel at zoom 0.
const toBounds = ([left, top, right, bottom], margin = 0) =>
  L.latLngBounds([margin - top, left - margin], [-margin - bottom, right + margin]);

function useBoxDrawing(map, size, isEnabled, onDraw) {
  useEffect(() => {
    if (!map || !isEnabled) return undefined;
    const container = map.getContainer();
    const toPixel = (event) => {
      const { lat, lng } = map.mouseEventToLatLng(event);
      return [lng, -lat].map((value, axis) => Math.min(Math.max(value, 0), size[axis]));
    };
    map.dragging.disable();
    container.onpointerdown = (downEvent) => {
      if (!downEvent.isPrimary || downEvent.target.closest(".leaflet-control")) return;
      const [startX, startY] = toPixel(downEvent);
      container.setPointerCapture(downEvent.pointerId);
      container.onpointermove = (event) => {
        const [x, y] = toPixel(event);
        onDraw([Math.min(startX, x), Math.min(startY, y), Math.max(startX, x), Math.max(startY, y)]);
      };
      container.onpointermove(downEvent);
    };
    container.onlostpointercapture = () => (container.onpointermove = null);
    return () => {
      container.onpointerdown = container.onpointermove = null;
      map.dragging.enable();
    };
  }, [map, isEnabled, ...size]);
}

function Stage({ frame, highlight, isMarking, markedBox, onMark }) {
  const ref = useRef();
  const map = useLeafletMap(ref, MAP_OPTIONS);
  const bounds = toBounds([0, 0, ...frame.size]);
  const people = useRequest(() => getSearchJson(`${frame.image}/people`), [frame.image]);
  const listed = people.isLoading ? null : people.data;
  useEffect(() => void map?.invalidateSize().fitBounds(bounds, { animate: false }), [map, ...frame.size]);
  // The reduced image is shown at once; the original covers it when it has loaded.
  useLayer(
    map,
    () =>
      L.layerGroup(
        [".jpg", "/original.jpg"].map((suffix) =>
          L.imageOverlay(buildSearchUrl(frame.image + suffix), bounds, { pane: "tilePane" }),
        ),
      ),
    [frame.image],
  );
  const createBox = (box, className, margin = BOX_MARGIN_PX) =>
    L.rectangle(toBounds(box, margin), { className: `outline ${className}`, interactive: false });
  useLayer(
    map,
    () =>
      listed &&
      L.layerGroup(
        listed.flatMap(({ id, box, status }) => [
          createBox(box, status),
          createLabel(toBounds(box, BOX_MARGIN_PX).getNorthEast(), id, "box-label"),
        ]),
      ),
    [listed],
  );
  useLayer(map, () => highlight && createBox(highlight, "highlight", 2 * BOX_MARGIN_PX), [highlight]);
  useLayer(map, () => markedBox && createBox(markedBox, "drawn", 1), [markedBox]);
  useBoxDrawing(map, frame.size, isMarking, onMark);
  const zoomToOriginal = () =>
    map.setView(
      highlight ? toBounds(highlight).getCenter() : map.getCenter(),
      map.getZoom() < 0 ? 0 : MAP_OPTIONS.maxZoom - 1,
    );
  return html`<div class="stage ${isMarking ? "marking" : ""}">
    <div id="stage" ref=${ref} />
    <div class="map-buttons">
      <button onClick=${zoomToOriginal}>Zoom in close</button>
      <button onClick=${() => map.fitBounds(bounds)}>Whole picture</button>
    </div>
  </div>`;
}

export function ImageViewer({ view, isMarking: startsMarking = false }) {
  const { data: stored, error } = useRequest(() => getSearchJson("images"), []);
  const [image, setImage] = useState(view?.image);
  const [isMarking, setMarking] = useState(startsMarking);
  const [markedBox, setMarkedBox] = useState(null);
  const isViewStored = !view || stored?.some((frame) => frame.image === view.image);
  const frames = [...(isViewStored ? [] : [view]), ...(stored ?? [])];
  const index = Math.max(
    0,
    frames.findIndex((frame) => frame.image === image),
  );
  const frame = frames[index];
  const showFrame = (newIndex) => {
    setImage(frames[newIndex]?.image ?? image);
    setMarkedBox(null);
  };
  const save = () => {
    closeDialog();
    addPerson(frame.image, markedBox);
  };
  return html`<${Dialog} title=${frame?.label ?? "Pictures"} class="fullscreen">
    <${ErrorNotice} text=${error ?? (stored && !frame && "No pictures have been kept yet.")} />
    ${
      frame &&
      html`<div class="toolbar">
        <${Choice} label="Tool" options=${[
          [false, "Look around"],
          [true, "Mark a person"],
        ]} value=${isMarking} onChange=${setMarking} />
        <span class="spacer">${isMarking && "Drag a box round them, or tap them."}</span>
        ${isMarking &&
          html`<button class="verdict confirmed" disabled=${!markedBox} onClick=${save}>Add this person</button>`}
      </div>
      <${Stage} frame=${frame} highlight=${frame.image === view?.image && view.box} isMarking=${isMarking}
        markedBox=${markedBox} onMark=${setMarkedBox} />
      <div class="input-row">
        <${IconButton} icon="previous" label="Earlier picture" compact onClick=${() => showFrame(index - 1)} />
        <input type="range" aria-label="Picture" autofocus min="0" max=${frames.length - 1} value=${index}
          onInput=${(event) => showFrame(event.target.valueAsNumber)} />
        <${IconButton} icon="next" label="Later picture" compact onClick=${() => showFrame(index + 1)} />
        <span>${index + 1} of ${frames.length}</span>
      </div>`
    }
  <//>`;
}
