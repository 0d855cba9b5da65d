// Generic components and hooks. Interpolated strings are rendered as text, never as markup.

import htm from "../vendor/htm/htm.js";
import { useEffect, useLayoutEffect, useRef, useState } from "../vendor/preact/hooks.js";
import { h } from "../vendor/preact/preact.js";
import { getStatus } from "../filters.js";
import { closeDialog } from "../store.js";

export { useEffect, useLayoutEffect, useRef, useState };

// htm reuses the virtual nodes of static subtrees, and Preact then skips them. Components here
// read the global state, so the factory marks every subtree as dynamic.
export const html = htm.bind(function createElement(...args) {
  this[0] = 3;
  return h(...args);
});

// SVG paths on a 24 px grid.
const ICON_PATHS = {
  review: "M12 3a4 4 0 1 0 0 8a4 4 0 0 0 0-8M4 21a8 7 0 0 1 16 0",
  gallery: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  map: "M3 6l6-2l6 2l6-2v14l-6 2l-6-2l-6 2zM9 4v14M15 6v14",
  live: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  footage: "M9 3h10v18H5V7zM11 6v3M15 6v3",
  home: "M4 6h16M4 12h16M4 18h16",
  directory: "M3 5h7l2 3h9v11H3z",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  warning: "M12 3l10 18H2zM12 10v5M12 18v.1",
  handover: "M12 15V3M7 8l5-5l5 5M4 14v7h16v-7",
  theme: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10",
  settings: "M4 7h9M19 7h1M4 17h1M11 17h9M16 4a3 3 0 1 0 0 6a3 3 0 0 0 0-6M8 14a3 3 0 1 0 0 6a3 3 0 0 0 0-6",
  previous: "M15 5l-7 7l7 7",
  next: "M9 5l7 7l-7 7",
  undo: "M8 4L3 9l5 5M3 9h12a5 5 0 0 1 0 11h-4",
  redo: "M16 4l5 5l-5 5M21 9H9a5 5 0 0 0 0 11h4",
  close: "M6 6l12 12M18 6L6 18",
  add: "M12 5v14M5 12h14",
  boxes: "M6 3h12v18H6zM12 9v.1M12 12v4",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  check: "M5 13l4 4L19 7",
};
const STATUS_SYMBOLS = { confirmed: "✓ ", rejected: "✗ ", unsure: "? " };

export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICON_PATHS[name]} /></svg>`;

// The label is hidden on narrow screens, or always if `compact`; it remains the accessible name.
export function IconButton({ icon, label, shortcut, compact, class: className = "", ...props }) {
  const title = shortcut ? `${label} (${shortcut})` : label;
  return html`<button type="button" class="icon-button ${className}" aria-label=${label} title=${title} ...${props}>
    <${Icon} name=${icon} />${!compact && html`<span class="label">${label}</span>`}
  </button>`;
}

export function StatusBadge({ row }) {
  const status = getStatus(row);
  return html`<span
    class="badge ${status}">
    ${STATUS_SYMBOLS[status]}${row.is_clue && !row.verdict ? `${row.color} clue` : status}</span>`;
}

export function Dialog({ title, children, onClose = closeDialog, class: className = "" }) {
  const ref = useRef();
  useLayoutEffect(() => ref.current.showModal(), []);
  const closeOnBackdrop = (event) => event.target === ref.current && onClose();
  return html`<dialog ref=${ref} class=${className} aria-label=${title} onClose=${onClose}
    onPointerDown=${closeOnBackdrop}>
    <div class="dialog-body">
      <div class="dialog-title"><h2>${title}</h2><${IconButton} icon="close" label="Close" shortcut="Esc" compact
        onClick=${onClose} /></div>
      ${children}
    </div>
  </dialog>`;
}

// `options` is a list of [value, label].
export function Choice({ label, options, value, onChange }) {
  return html`<div class="choice" role="group" aria-label=${label}>
    ${options.map(([option, text]) =>
      html`<button type="button" aria-pressed=${option === value} onClick=${() => onChange(option)}>${text}</button>`)}
  </div>`;
}

export const ErrorNotice = ({ text }) => text && html`<p class="notice danger" role="alert">${text}</p>`;

// Calls `load` whenever `dependencies` change. Returns { data, error, isLoading }.
export function useRequest(load, dependencies) {
  const key = JSON.stringify(dependencies);
  const [result, setResult] = useState({});
  useEffect(() => {
    let isCurrent = true;
    Promise.resolve(load()).then(
      (data) => isCurrent && setResult({ key, data }),
      (error) => isCurrent && setResult({ key, error: error.message }),
    );
    return () => (isCurrent = false);
  }, [key]);
  return { ...result, isLoading: result.key !== key };
}

// The scroll offsets and size of an element, for rendering only the visible part of a long list.
export function useViewport(ref) {
  const [viewport, setViewport] = useState({ top: 0, left: 0, width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    const measure = () =>
      setViewport({
        top: element.scrollTop,
        left: element.scrollLeft,
        width: element.clientWidth,
        height: element.clientHeight,
      });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    element.addEventListener("scroll", measure, { passive: true });
    measure();
    return () => observer.disconnect();
  }, []);
  return viewport;
}
