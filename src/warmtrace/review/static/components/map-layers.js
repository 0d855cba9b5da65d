// Leaflet layers for the search map. Positions are [latitude, longitude].

import { buildSearchUrl } from "../api.js";
import { getStatus } from "../filters.js";
import { createLabel, createText } from "./leaflet.js";

export const MAX_ZOOM = 22;
export const TILE_LAYER_NAMES = ["basemap", "visible", "thermal", "terrain"]; // bottom to top
const MAX_LABEL_COUNT = 60;
const MAX_GAP_LABEL_COUNT = 10;
const GRID_LABEL_INSET_PX = 2;

export function createTileLayer(name, version) {
  const url = buildSearchUrl(`tiles/${name}/{z}/{x}/{y}?version=${version}`);
  return L.tileLayer(url, {
    maxZoom: MAX_ZOOM,
    zIndex: TILE_LAYER_NAMES.indexOf(name),
    className: `tiles-${name}`,
    updateWhenIdle: true,
  });
}

function createFeatureLayer(features, getStyle, isInteractive) {
  const onEachFeature = ({ properties }, layer) =>
    isInteractive && layer.bindTooltip(createText(properties.label), { sticky: true });
  return L.geoJSON(features, {
    pane: "features",
    interactive: isInteractive,
    style: ({ properties }) => getStyle(properties),
    onEachFeature,
  });
}

function addFeatureLabels(layer, getText, className, maxCount = Infinity) {
  const labels = layer
    .getLayers()
    .slice(0, maxCount)
    .map(({ feature }) => createLabel(feature.properties.label_position, getText(feature.properties), className));
  return L.layerGroup([layer, ...labels]);
}

export const FEATURE_LAYERS = {
  coverage: (features) =>
    createFeatureLayer(features, ({ color }) => ({ className: "coverage", color, weight: 1 }), true),
  gaps: (features) =>
    addFeatureLabels(
      createFeatureLayer(features, () => ({ className: "gap" }), true),
      ({ rank }) => `Gap ${rank}`,
      "centered gap-label",
      MAX_GAP_LABEL_COUNT,
    ),
  segments: (features) =>
    addFeatureLabels(
      createFeatureLayer(features, () => ({ className: "segment", fill: false }), true),
      ({ name }) => name,
      "centered segment-label",
    ),
  flights: (features) => createFeatureLayer(features, () => ({ className: "flight" }), false),
};

// Each line is labelled where it crosses the top or left edge of the map.
export function createGridLayer(map, lines) {
  const layers = lines.flatMap(({ points, label, is_vertical }) => {
    const [start, end] = [points[0], points.at(-1)].map((point) => map.latLngToContainerPoint(point));
    const axis = is_vertical ? "y" : "x";
    const crossing = start.add(
      end.subtract(start).multiplyBy((GRID_LABEL_INSET_PX - start[axis]) / (end[axis] - start[axis])),
    );
    return [
      L.polyline(points, { pane: "features", className: "grid-line", interactive: false }),
      createLabel(map.containerPointToLatLng(crossing), label, "grid-label"),
    ];
  });
  return L.layerGroup(layers);
}

// `rows` is in rank order. The best are drawn last, on top, and are the first to get labels.
export function createEntryLayer(rows, onClick) {
  const isProminent = (row) => ["confirmed", "likely", "unsure"].includes(getStatus(row));
  const markers = rows.toReversed().map((row) => {
    const options = { radius: isProminent(row) ? 7 : 4.5, className: `entry-marker ${getStatus(row)}` };
    return L.circleMarker(row.position, options).on("click", () => onClick(row.id));
  });
  const labelled = (rows.length > MAX_LABEL_COUNT ? rows.filter(isProminent) : rows).slice(0, MAX_LABEL_COUNT);
  return L.layerGroup([...markers, ...labelled.map((row) => createLabel(row.position, row.id, "entry-label"))]);
}

export function createOpenEntryLayer(entry) {
  const options = { pane: "selection", interactive: false, className: `open-entry ${getStatus(entry)}` };
  return L.layerGroup([
    L.circle(entry.position, { ...options, radius: entry.error_m }),
    L.polyline(entry.path, { ...options, fill: false }),
    L.circleMarker(entry.position, { ...options, radius: 9, className: `${options.className} center` }),
  ]);
}

export function createPlacementLayer({ position, radius }, onMove) {
  const icon = L.divIcon({ className: "placement-marker", iconSize: [36, 36] });
  const marker = L.marker(position, { icon, draggable: true }).on("dragend", () => onMove(marker.getLatLng()));
  return L.layerGroup([
    marker,
    L.circle(position, { pane: "selection", interactive: false, className: "open-entry likely", radius: radius || 0 }),
  ]);
}
