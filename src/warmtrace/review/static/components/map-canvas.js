// The Leaflet map, as the inset of the single view or at full size.

import { getSearchJson } from "../api.js";
import { getFilteredEntries } from "../filters.js";
import { selectEntry } from "../navigation.js";
import { setState, state } from "../store.js";
import { useLayer, useLeafletMap } from "./leaflet.js";
import * as layers from "./map-layers.js";
import { html, useEffect, useLayoutEffect, useRef, useRequest, useState } from "./widgets.js";

const MIN_INSET_RADIUS_M = 35;
const INSET_MARGIN = 1.5;
const MAX_FIT_ZOOM = 20;
// Entry markers (z-index 400) lie between these panes.
const PANE_Z_INDICES = { features: 350, selection: 450 };

const isLayerShown = (name) => !state.preferences.hiddenLayers.includes(name);

function fitEntry(map, { position, error_m }) {
  map.fitBounds(L.latLng(position).toBounds(2 * Math.max(INSET_MARGIN * error_m, MIN_INSET_RADIUS_M)), {
    animate: false,
  });
}

function fitSearch(map) {
  const bounds = L.latLngBounds(state.map.bounds ?? state.entries.map((row) => row.position).filter(Boolean));
  if (bounds.isValid()) map.fitBounds(bounds, { animate: false, padding: [24, 24], maxZoom: MAX_FIT_ZOOM });
}

// A new version is drawn over the old one, which stays until the new tiles have loaded.
function useTileLayer(map, name) {
  const version = isLayerShown(name) ? state.map.tile_versions[name] : undefined;
  const shown = useRef([]);
  useEffect(() => {
    const removeAllExcept = (kept) => {
      for (const layer of shown.current.filter((other) => other !== kept)) layer.remove();
      shown.current = kept ? [kept] : [];
    };
    if (!map || version === undefined) return removeAllExcept(null);
    const layer = layers
      .createTileLayer(name, version)
      .once("load", () => layer === shown.current.at(-1) && removeAllExcept(layer));
    shown.current.push(layer.addTo(map));
  }, [map, version]);
}

function useGrid(map, viewKey) {
  const format = state.preferences.coordinateFormat;
  const isShown = Boolean(map && viewKey && isLayerShown("grid"));
  const [west, south, east, north] = viewKey.split(",");
  const load = () => isShown && getSearchJson("grid", { south, west, north, east, format, width: map.getSize().x });
  const { data } = useRequest(load, [isShown, viewKey, format]);
  useLayer(map, () => data && layers.createGridLayer(map, data.lines), [data]);
  return data?.caption;
}

function usePlacement(map) {
  const { placement } = state;
  const move = ({ lat, lng }) =>
    state.placement &&
    setState({ placement: { ...state.placement, position: [lat, L.Util.wrapNum(lng, [-180, 180])], text: null } });
  useEffect(() => void map?.on("click", (event) => move(event.latlng)), [map]);
  useLayer(map, () => placement?.position && layers.createPlacementLayer(placement, move), [placement]);
  useEffect(
    () => void (placement?.text && placement.position && map?.setView(placement.position, Math.max(map.getZoom(), 16))),
    [placement?.text],
  );
}

export function MapCanvas({ isInset = false, focus = null }) {
  const ref = useRef();
  const leafletMap = useLeafletMap(ref, {
    maxZoom: layers.MAX_ZOOM,
    zoomSnap: 0.5,
    zoomControl: false,
    keyboard: !isInset,
    scrollWheelZoom: !isInset,
    dragging: !(isInset && L.Browser.mobile),
  });
  const [map, setMap] = useState(null); // set once the panes exist
  const [viewKey, setViewKey] = useState("");
  const { entry, absence, preferences } = state;
  const located = absence || !entry?.position ? null : entry;

  useLayoutEffect(() => {
    if (!leafletMap) return;
    for (const [name, zIndex] of Object.entries(PANE_Z_INDICES)) leafletMap.createPane(name).style.zIndex = zIndex;
    L.control.scale({ imperial: !isInset }).addTo(leafletMap);
    if (!isInset) L.control.zoom({ position: "bottomright" }).addTo(leafletMap);
    leafletMap.on("moveend", () => setViewKey(leafletMap.getBounds().toBBoxString()));
    if (located && (isInset || state.placement)) fitEntry(leafletMap, located);
    else fitSearch(leafletMap);
    setMap(leafletMap);
  }, [leafletMap]);
  useEffect(() => void (map && isInset && (located ? fitEntry(map, located) : fitSearch(map))), [located?.id]);
  useEffect(
    () => void (map && isInset && located && !map.getBounds().contains(located.position) && fitEntry(map, located)),
    [located],
  );
  useEffect(
    () =>
      void (map && focus && map.fitBounds(L.geoJSON(focus).getBounds(), { padding: [24, 24], maxZoom: MAX_FIT_ZOOM })),
    [focus],
  );

  for (const name of layers.TILE_LAYER_NAMES) useTileLayer(map, name);
  for (const [name, createLayer] of Object.entries(layers.FEATURE_LAYERS)) {
    useLayer(map, () => isLayerShown(name) && createLayer(state.map[name]), [state.map, preferences.hiddenLayers]);
  }
  const filtered = getFilteredEntries();
  const listVisibleRows = () => {
    const bounds = map.getBounds().pad(0.5);
    return filtered.filter(
      (row) => row.position && (row.verdict !== "rejected" || state.filters.verdict) && bounds.contains(row.position),
    );
  };
  const onMarkerClick = (id) => state.placement || selectEntry(id, state.view);
  useLayer(map, () => layers.createEntryLayer(listVisibleRows(), onMarkerClick), [filtered, viewKey]);
  useLayer(map, () => located && layers.createOpenEntryLayer(located), [located]);
  usePlacement(map);
  const gridCaption = useGrid(map, viewKey);

  return html`<div class="map ${isInset ? "inset" : ""} ${state.placement ? "marking" : ""}">
    <div id="map" ref=${ref} aria-label="Map, north up" />
    <div class="map-buttons">
      ${!isInset && located && html`<button onClick=${() => fitEntry(map, located)}>Person ${located.id}</button>`}
      <button onClick=${() => fitSearch(map)}>Whole search</button>
    </div>
    ${!isInset && gridCaption && html`<small class="grid-caption">${gridCaption}</small>`}
  </div>`;
}
