// Leaflet helpers. Leaflet treats strings as HTML, so all text is passed as DOM nodes.

import { useLayoutEffect, useState } from "./widgets.js";

export const createText = (text) => Object.assign(document.createElement("span"), { textContent: text });

export function createLabel(position, text, className) {
  const icon = L.divIcon({ html: createText(text), className: `map-label ${className}`, iconSize: [0, 0] });
  return L.marker(position, { icon, interactive: false, keyboard: false });
}

// Returns null until the element is mounted.
export function useLeafletMap(ref, options) {
  const [map, setMap] = useState(null);
  useLayoutEffect(() => {
    const created = L.map(ref.current, {
      attributionControl: false,
      zoomAnimation: false,
      fadeAnimation: false,
      ...options,
    }).setView([0, 0], 0);
    const observer = new ResizeObserver(() => created.invalidateSize());
    observer.observe(ref.current);
    setMap(created);
    return () => {
      observer.disconnect();
      created.remove();
    };
  }, []);
  return map;
}

// Keeps the layer that `createLayer` returns on the map until `dependencies` change.
export function useLayer(map, createLayer, dependencies) {
  useLayoutEffect(() => {
    const layer = map && createLayer();
    if (!layer) return undefined;
    layer.addTo(map);
    return () => layer.remove();
  }, [map, ...dependencies]);
}
