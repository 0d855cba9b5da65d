// The single view. The crops stay on screen while the details scroll.

import { splitTrack } from "../actions.js";
import { selectEntry, setView } from "../navigation.js";
import { openDialog, state } from "../store.js";
import { capitalize } from "../text.js";
import { EntryList } from "./entry-list.js";
import { NotesPanel, PositionPanel } from "./entry-panels.js";
import { WeakToggle } from "./filter-bar.js";
import { AreaCrop, Crop, FullFrame, Loop } from "./images.js";
import { LiveImage } from "./live-view.js";
import { MapCanvas } from "./map-canvas.js";
import { VerdictNotices } from "./verdict-notices.js";
import { StatusBadge, html } from "./widgets.js";

const openImage = (view) => openDialog("images", { view });

function Figure({ caption, onClick, children, action }) {
  return html`<figure>
    ${onClick ? html`<button class="image-button" aria-label="Open: ${caption}" onClick=${onClick}>${children}</button>`
      : html`<div class="image-button">${children}</div>`}
    <figcaption title=${caption}>${caption}</figcaption>
    ${action}
  </figure>`;
}

function Strip({ id, title, children }) {
  return children.length > 0 && html`<section id=${id}><h2>${title}</h2><div class="strip">${children}</div></section>`;
}

function EntryHeading({ entry }) {
  return html`<div class="entry-heading">
    <h1><span id="title">${entry.is_clue ? "Clue" : "Person"} ${entry.id}</span> <${StatusBadge} row=${entry} /></h1>
    <b id="appearance">${entry.appearance}</b>
    ${entry.verdict_by && html`<small>by ${entry.verdict_by}</small>`}
  </div>`;
}

function Crops({ entry }) {
  return html`<div id="crops">
    ${entry.views.map(
      (
        view,
      ) => html`<${Figure} caption="${capitalize(view.camera)}${view.is_detected ? "" : ": not found here"}"
        onClick=${() => openImage(view)}>
        <${Crop} view=${view} />
      <//>`,
    )}
    ${entry.loop && html`<${Figure} caption="Over time"><${Loop} path=${entry.loop} /><//>`}
  </div>`;
}

function Context({ entry }) {
  const [firstView] = entry.views;
  const sightings = entry.sightings.length > 1 ? entry.sightings : [];
  const otherViews = entry.other_views.filter((other) => !entry.views.some((view) => view.image === other.image));
  return html`<div class="context">
    <p id="about">${entry.about}</p>
    ${firstView &&
      html`<div id="frame"><${Figure} caption=${firstView.label} onClick=${() => openImage(firstView)}><${FullFrame}
      view=${firstView} /><//></div>`}
    <div class="strips">
      <${Strip} id="linked" title="May be the same person as">
        ${entry.linked.map((other) => {
          const action = html`<button
            onClick=${() => openDialog("merge", { id: entry.id, otherId: other.id })}>Merge</button>`;
          return html`<${Figure} caption="${other.id}, ${other.status}" onClick=${() => selectEntry(other.id)}
            action=${action}><${Crop} view=${other} /><//>`;
        })}
      <//>
      <${Strip} id="sightings" title="Sightings in this entry">
        ${sightings.map((view) => {
          const action = html`<button onClick=${() => splitTrack(entry.id, view.track)}>Split off</button>`;
          return html`<${Figure} caption=${view.label} onClick=${() => openImage(view)} action=${action}><${Crop}
            view=${view} /><//>`;
        })}
      <//>
      <${Strip} id="other-views" title="Other views of this spot">
        ${otherViews.map((view) =>
          html`<${Figure} caption=${view.label} onClick=${() => openImage(view)}><${AreaCrop} view=${view} /><//>`)}
      <//>
    </div>
  </div>`;
}

export function EmptyList() {
  const { status, session } = state;
  if (!status) return html`<main />`;
  const isSearching = status.is_running || status.live;
  const hasFootage = status.has_footage || isSearching;
  const result = isSearching || !status.is_complete ? "Nobody has been found so far" : "Nobody was found";
  return html`<main id="empty" class="empty-state">
    ${status.live && html`<${LiveImage} />`}
    <h1>${hasFootage ? result : "No footage yet"}</h1>
    ${hasFootage && html`<p>That does not make the ground empty: canopy and shelter hide people.</p>`}
    <${WeakToggle} />
    ${session.can_manage && !isSearching &&
      html`<button class="primary" onClick=${() => setView("footage")}>Add footage</button>`}
  </main>`;
}

export function ReviewView() {
  const { entries, entry, status } = state;
  if (!entry) return entries?.length === 0 ? html`<${EmptyList} />` : html`<main />`;
  return html`<main class="review">
    <${EntryList} />
    <div class="subject">
      <${EntryHeading} entry=${entry} />
      <${VerdictNotices} />
      <${Crops} entry=${entry} />
    </div>
    <div class="details">
      <aside>
        ${status?.live &&
          html`<button class="image-button" aria-label="Open the live view" onClick=${() => setView("live")}>
          <${LiveImage} /></button>`}
        <${PositionPanel} entry=${entry} />
        ${state.map && (state.map.bounds || entry.position) && html`<${MapCanvas} isInset />`}
        <${NotesPanel} entry=${entry} />
      </aside>
      <${Context} key=${entry.id} entry=${entry} />
    </div>
  </main>`;
}
