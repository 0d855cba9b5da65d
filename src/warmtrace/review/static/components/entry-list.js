// The ranked list beside the single view. Only the visible rows are rendered.

import { getFilteredEntries, getStatus } from "../filters.js";
import { selectEntry } from "../navigation.js";
import { EMPTY_FILTERS, setState, state } from "../store.js";
import { formatScore } from "../text.js";
import { Crop } from "./images.js";
import { StatusBadge, html, useLayoutEffect, useRef, useViewport } from "./widgets.js";

const ROW_HEIGHT_PX = 60;
const COLUMN_WIDTH_PX = 156;
const OVERSCAN_COUNT = 2;

export function EntryFlags({ row }) {
  const flag = row.has_conflict ? "conflict" : row.is_reopened && "look again";
  return flag && html`<span class="badge flag">${flag}</span>`;
}

export function EntryList() {
  const ref = useRef();
  const viewport = useViewport(ref);
  const rows = getFilteredEntries();
  const currentId = state.entry?.id;
  // On narrow screens the style sheet lays the list out as one row.
  const isHorizontal = viewport.height < 2 * ROW_HEIGHT_PX;
  const [stride, offset, extent] = isHorizontal
    ? [COLUMN_WIDTH_PX, viewport.left, viewport.width]
    : [ROW_HEIGHT_PX, viewport.top, viewport.height];
  const [startEdge, lengthProperty, scrollProperty] = isHorizontal
    ? ["left", "width", "scrollLeft"]
    : ["top", "height", "scrollTop"];

  useLayoutEffect(() => {
    const start = stride * rows.findIndex((row) => row.id === currentId);
    const margin = Math.min(stride, (extent - stride) / 2);
    if (start >= 0)
      ref.current[scrollProperty] = Math.min(Math.max(offset, start + stride + margin - extent), start - margin);
  }, [currentId, isHorizontal, extent > 0]);

  const firstIndex = Math.max(0, Math.floor(offset / stride) - OVERSCAN_COUNT);
  const visibleRows = rows.slice(firstIndex, firstIndex + Math.ceil(extent / stride) + 2 * OVERSCAN_COUNT);
  const isFiltered = rows.length < state.entries.length;
  return html`<div class="entry-list">
    ${isFiltered &&
      html`<button class="warning"
      onClick=${() => setState({ filters: EMPTY_FILTERS })}>
      ${state.entries.length - rows.length} hidden. Show all</button>`}
    <nav id="list" ref=${ref} aria-label="People, best first">
      <div style=${{ [lengthProperty]: `${rows.length * stride}px` }}>
        ${visibleRows.map(
          (
            row,
            index,
          ) => html`<button key=${row.id} class=${getStatus(row)} aria-current=${row.id === currentId ? "true" : null}
            style=${{ [startEdge]: `${(firstIndex + index) * stride}px`, [lengthProperty]: `${stride}px` }}
            onClick=${() => selectEntry(row.id)}>
            <span class="thumbnail">${row.views[0] && html`<${Crop} view=${row.views[0]} />`}</span>
            <span class="summary">
              <span><b>${row.id}</b> <small>${formatScore(row.score)}</small></span>
              ${row.has_conflict || row.is_reopened ? html`<${EntryFlags} row=${row} />`
                : html`<${StatusBadge} row=${row} />`}
            </span>
          </button>`,
        )}
      </div>
    </nav>
  </div>`;
}
