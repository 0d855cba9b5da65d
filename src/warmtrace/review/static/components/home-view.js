// Starts a new search or reopens one.

import { requestJson } from "../api.js";
import { setState, state } from "../store.js";
import { formatDate } from "../text.js";
import { BrowseButton } from "./file-browser.js";
import { ErrorNotice, html, useRequest, useState } from "./widgets.js";

export function HomeView() {
  const { data } = useRequest(() => requestJson("local/searches"), []);
  const [name, setName] = useState("");
  const [parent, setParent] = useState(null);
  const [error, setError] = useState(null);
  const [notice, setNotice] = useState(null);
  const post = (path, body, onSuccess) =>
    requestJson(`local/${path}`, body).then(onSuccess, ({ message }) => setError(message));
  const reloadAt = (view) => () => {
    location.hash = view;
    location.reload();
  };
  const openSearch = (path) => post("searches/open", { path }, reloadAt("review"));
  const createSearch = (event) => {
    event.preventDefault();
    post(
      "searches",
      { name: name.trim() || data.suggested_name, parent: parent ?? data.default_parent },
      reloadAt("footage"),
    );
  };
  const quit = () => post("quit", {}, () => setState({ connection: "closed" }));
  return html`<main class="page">
    <${ErrorNotice} text=${error} />
    <section class="panel">
      <h1>New search</h1>
      <form class="input-row" onSubmit=${createSearch}>
        <input aria-label="Name of the search" maxlength="80" placeholder=${data?.suggested_name} value=${name}
          onInput=${({ target }) => setName(target.value)} />
        <button class="primary" disabled=${!data}>Create</button>
      </form>
      <p>
        <small>Saved in ${parent ?? data?.default_parent} </small>
        <${BrowseButton} class="link" title="Where to save the search" kind="directory" directoryLabel="Save here"
          onChoose=${setParent}>Change<//>
      </p>
    </section>
    <section class="panel">
      <h1>Earlier searches</h1>
      <div class="file-list">
        ${data?.recent.map(
          (search) => html`<button onClick=${() => openSearch(search.path)}>
            <span class="spacer"><b>${search.name}</b><br /><small>${search.path}</small></span>
            <small>${search.path === state.session.search?.path ? "Open now" : formatDate(search.modified_at)}</small>
          </button>`,
        )}
        ${data?.recent.length === 0 && html`<small>None on this computer yet.</small>`}
      </div>
      <div class="button-row">
        <${BrowseButton} title="Open a search" kind="directory" directoryLabel="Open this folder"
          onChoose=${openSearch}>Open a results folder…<//>
      </div>
    </section>
    <div class="button-row">
      <button onClick=${() => post("shortcut", {}, ({ path }) => setNotice(`Created ${path}`))}>
        Create a desktop shortcut</button>
      <button onClick=${quit}>Quit warmtrace</button>
    </div>
    ${notice && html`<p class="notice" role="status">${notice}</p>`}
  </main>`;
}
