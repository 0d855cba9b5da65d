// The top bar, and the list of warnings that it opens.

import { setView } from "../navigation.js";
import { openDialog, setPreferences, state } from "../store.js";
import { capitalize } from "../text.js";
import { Dialog, Icon, IconButton, html } from "./widgets.js";

function Tabs() {
  const { session, status, view } = state;
  const names = [
    "review",
    "gallery",
    "map",
    (status?.live || view === "live") && "live",
    session.can_manage && "footage",
  ];
  return html`<nav class="tabs" aria-label="Views">
    ${names.filter(Boolean).map(
      (name) => html`<button aria-current=${name === view ? "page" : null} onClick=${() => setView(name)}>
        <${Icon} name=${name} />${capitalize(name)}
      </button>`,
    )}
  </nav>`;
}

function ReviewProgress() {
  const { entries } = state;
  if (!entries?.length) return null;
  const reviewedCount = entries.filter((row) => row.verdict).length;
  return html`<span id="progress">${reviewedCount} of ${entries.length} reviewed</span>`;
}

export function Header() {
  const { session, status, preferences } = state;
  const problemCount = status ? status.errors.length + status.warnings.length : 0;
  const otherTheme = preferences.theme === "day" ? "night" : "day";
  return html`<header>
    ${session.can_manage && session.search &&
      html`<${IconButton} icon="home" label="All searches" compact class="plain" onClick=${() => setView("home")} />`}
    <div class="search-name"><b>${session.search?.name ?? "warmtrace"}</b><${ReviewProgress} /></div>
    ${session.search && html`<${Tabs} />`}
    <div class="header-tools">
      ${
        (problemCount > 0 || status?.skipped.length > 0) &&
        html`<button class=${status.errors.length ? "danger" : problemCount && "warning"} aria-label="Warnings" title="Warnings"
          onClick=${() => openDialog("warnings")}>
        <${Icon} name="warning" />${problemCount || ""}
      </button>`
      }
      ${session.search &&
        html`<${IconButton} icon="handover" label="Export" class="primary" onClick=${() => openDialog("handover")} />`}
      <${IconButton} icon="theme" label="${capitalize(otherTheme)} theme" compact
        onClick=${() => setPreferences({ theme: otherTheme })} />
      ${session.search &&
        html`<${IconButton} id="reviewer" icon="settings" label=${preferences.reviewer} shortcut="?"
        onClick=${() => openDialog("settings")} />`}
    </div>
  </header>`;
}

export function WarningsDialog() {
  const { errors, warnings, skipped } = state.status;
  const sections = [
    ["Not searched, or only in part", errors],
    ["Warnings", warnings],
    ["Files that were skipped", skipped],
  ].filter(([, lines]) => lines.length);
  return html`<${Dialog} title="What to know about this search">
    ${sections.map(([heading, lines]) =>
      html`<section><h3>${heading}</h3><ul>${lines.map((line) => html`<li>${line}</li>`)}</ul></section>`)}
  <//>`;
}
