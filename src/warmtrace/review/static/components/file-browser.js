// Browses the local machine's file system through the server.

import { buildUrl, requestJson } from "../api.js";
import { formatCount, getBaseName } from "../text.js";
import { Dialog, ErrorNotice, Icon, IconButton, html, useRequest, useState } from "./widgets.js";

// `kind` selects the file types that the server lists. `directoryLabel` allows choosing a directory.
function FileBrowser({ title, kind, directoryLabel, onChoose, onClose }) {
  const [path, setPath] = useState("");
  const drives = useRequest(() => requestJson("local/drives"), []);
  const { data, error, isLoading } = useRequest(() => requestJson(buildUrl("local/files", { path, kind })), [path]);
  const choose = (chosenPath) => {
    onClose();
    onChoose(chosenPath);
  };
  const onSubmit = (event) => {
    event.preventDefault();
    setPath(event.target.elements.path.value);
  };
  return html`<${Dialog} title=${title} onClose=${onClose}>
    <div class="button-row compact">${drives.data?.map((drive) =>
      html`<button onClick=${() => setPath(drive.path)}>${drive.name}</button>`)}</div>
    <form class="input-row" onSubmit=${onSubmit}>
      <${IconButton} icon="previous" label="Up one folder" compact disabled=${!data?.parent}
        onClick=${() => setPath(data.parent)} />
      <input name="path" aria-label="Folder" key=${data?.path} defaultValue=${data?.path ?? path} />
      <button>Go</button>
    </form>
    <${ErrorNotice} text=${error} />
    <div class="file-list" aria-busy=${isLoading}>
      ${data?.children.map(
        (
          child,
        ) => html`<button key=${child.path}
          onClick=${() => (child.is_directory ? setPath(child.path) : choose(child.path))}>
          <${Icon} name=${child.is_directory ? "directory" : "file"} />${child.name}
        </button>`,
      )}
      ${data?.omitted_count > 0 && html`<small>And ${formatCount(data.omitted_count, "more item")}.</small>`}
      ${data?.children.length === 0 && html`<small>Nothing to choose in this folder.</small>`}
    </div>
    ${directoryLabel &&
      html`<div class="button-row"><button class="primary" disabled=${!data || isLoading}
      onClick=${() => choose(data.path)}>${directoryLabel}</button></div>`}
  <//>`;
}

export function BrowseButton({ children, class: className, ...browserProps }) {
  const [isOpen, setOpen] = useState(false);
  return html`<button type="button" class=${className} onClick=${() => setOpen(true)}>${children}</button>
    ${isOpen && html`<${FileBrowser} ...${browserProps} onClose=${() => setOpen(false)} />`}`;
}

export function PathField({ label, hint, paths, onChange, allowsMany, ...browserProps }) {
  return html`<div class="path-field" role="group" aria-label=${label}>
    <div><b>${label}</b><br /><small>${hint}</small></div>
    <div class="button-row compact">
      ${paths.map(
        (
          path,
        ) => html`<button type="button" class="chip" title="Remove ${path}"
          onClick=${() => onChange(paths.filter((other) => other !== path))}>
          ${getBaseName(path)} <${Icon} name="close" />
        </button>`,
      )}
      ${(allowsMany || !paths.length) &&
        html`<${BrowseButton} title=${label} ...${browserProps}
        onChoose=${(path) => onChange([...new Set([...paths, path])])}>Choose…<//>`}
    </div>
  </div>`;
}
