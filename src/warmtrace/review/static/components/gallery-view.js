// The gallery: a virtualized grid of entries with multiple selection.

import { getFilteredEntries, getStatus } from "../filters.js";
import { selectEntry } from "../navigation.js";
import { setState, state } from "../store.js";
import { formatScore } from "../text.js";
import { EntryFlags } from "./entry-list.js";
import { FilterBar } from "./filter-bar.js";
import { Crop } from "./images.js";
import { EmptyList } from "./review-view.js";
import { Icon, StatusBadge, html, useLayoutEffect, useRef, useViewport } from "./widgets.js";

const MIN_CARD_WIDTH_PX = { 1: 168, 2: 250 }; // by number of crops
const MIN_COLUMN_COUNT = 2;
const CAPTION_HEIGHT_PX = 44;
const GAP_PX = 10;

let savedScrollTop = 0;

function setSelected(rows, isSelected) {
  const selection = new Map(state.selection);
  for (const row of rows) {
    if (isSelected) selection.set(row.id, row);
    else selection.delete(row.id);
  }
  setState({ selection });
}

function Card({ row, onToggle }) {
  const isSelected = state.selection.has(row.id);
  return html`<div class="card ${getStatus(row)} ${isSelected ? "selected" : ""}" data-id=${row.id}>
    <button class="card-crops" role="checkbox" aria-checked=${isSelected} aria-label="Select person ${row.id}"
      onClick=${onToggle}>
      ${row.views.toSorted((a, b) => a.camera.localeCompare(b.camera)).map((view) => html`<${Crop} view=${view} />`)}
      <span class="checkmark"><${Icon} name="check" /></span>
      <${EntryFlags} row=${row} />
    </button>
    <button class="card-caption" aria-label="Open person ${row.id}" onClick=${() => selectEntry(row.id)}>
      <b>${row.id}</b><${StatusBadge} row=${row} /><small>${formatScore(row.score)}</small><${Icon} name="next" />
    </button>
  </div>`;
}

function Grid() {
  const ref = useRef();
  const anchorId = useRef(null);
  const viewport = useViewport(ref);
  useLayoutEffect(() => {
    const element = ref.current;
    if (viewport.width) element.scrollTop = savedScrollTop;
    return () => viewport.width && (savedScrollTop = element.scrollTop);
  }, [viewport.width > 0]);

  const rows = getFilteredEntries();
  const cropCount = state.entries.some((row) => row.views.length > 1) ? 2 : 1;
  const columnCount = Math.max(
    MIN_COLUMN_COUNT,
    Math.floor((viewport.width - GAP_PX) / (MIN_CARD_WIDTH_PX[cropCount] + GAP_PX)),
  );
  const cardWidth = Math.max(0, (viewport.width - GAP_PX) / columnCount - GAP_PX);
  const cardHeight = Math.round(cardWidth / cropCount) + CAPTION_HEIGHT_PX;
  const stride = cardHeight + GAP_PX;
  const sliceLines = (first, last) => rows.slice(first * columnCount, last * columnCount);
  const [topLine, bottomLine] = [viewport.top / stride, (viewport.top + viewport.height) / stride];
  const firstLine = Math.floor(topLine);

  // Shift extends the selection from the last card that was toggled.
  const toggle = (row, event) => {
    const indices = [row.id, event.shiftKey ? anchorId.current : null].map((id) =>
      rows.findIndex((other) => other.id === id),
    );
    const range = indices[1] < 0 ? [row] : rows.slice(Math.min(...indices), Math.max(...indices) + 1);
    setSelected(range, range.length > 1 || !state.selection.has(row.id));
    anchorId.current = row.id;
  };
  // There is no "select all": it would reject entries that nobody has looked at.
  const selectVisible = () =>
    setSelected(sliceLines(Math.ceil(topLine - GAP_PX / stride), Math.floor(bottomLine)), true);
  const style = {
    height: `${Math.ceil(rows.length / columnCount) * stride + GAP_PX}px`,
    padding: `${firstLine * stride + GAP_PX}px ${GAP_PX}px 0`,
    gap: `${GAP_PX}px`,
    gridTemplateColumns: `repeat(${columnCount}, minmax(0, 1fr))`,
    gridAutoRows: `${cardHeight}px`,
  };
  return html`<main class="gallery">
    <${FilterBar}>
      <span id="match-count" class="spacer">${rows.length} of ${state.entries.length}</span>
      <button onClick=${selectVisible}>Select all on screen</button>
    <//>
    <div id="gallery" ref=${ref}>
      <div style=${style}>
        ${sliceLines(firstLine, Math.ceil(bottomLine)).map((row) =>
          html`<${Card} key=${row.id} row=${row} onToggle=${(event) => toggle(row, event)} />`)}
      </div>
    </div>
  </main>`;
}

export function GalleryView() {
  if (!state.entries) return html`<main />`;
  return state.entries.length ? html`<${Grid} />` : html`<${EmptyList} />`;
}
