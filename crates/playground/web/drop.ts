// Files that are dropped on the page.

import { byId, tell } from "./dom.ts";
import { LONGEST_TEXT } from "./engine.ts";
import type { Workspace } from "./workspace.ts";

/** UTF-8 takes at most this many bytes for what counts as one character here. */
const MOST_BYTES_PER_CHARACTER = 3;

/** Takes the files that are dropped anywhere, which the browser would otherwise open. */
export function addDroppedFiles(workspace: Workspace): void {
  const hasFiles = (event: DragEvent): boolean =>
    event.dataTransfer?.types.includes("Files") ?? false;
  window.addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
  const drop = (event: DragEvent): void => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    event.stopPropagation();
    add([...(event.dataTransfer?.files ?? [])], event.target as Node, workspace).catch(tell);
  };
  // Before an editor, which would join the files at the pointer.
  window.addEventListener("drop", drop, { capture: true });
}

/** Manifests are added to those that are there. Settings are one document, so they replace. */
async function add(files: File[], target: Node, workspace: Workspace): Promise<void> {
  const { manifests, settings } = workspace.editors;
  const texts = await Promise.all(files.map(readText));
  if (!byId("settings-pane").contains(target)) {
    return manifests.replace(texts.reduce(withDocument, manifests.text));
  }
  if (texts.length > 1) throw new Error("Nothing was added, because the settings are one file.");
  settings.replace(texts.join(""));
}

/** A file's text. Unlike `File.text`, a FileReader heeds the byte order mark of UTF-16. */
function readText(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const refuse = (cause: string): void =>
      reject(new Error(`Nothing was added, because ${file.name} ${cause}.`));
    if (file.size > MOST_BYTES_PER_CHARACTER * LONGEST_TEXT) {
      return refuse("is too large for this page. Use picket check for it");
    }
    const reader = new FileReader();
    reader.onerror = () => refuse("cannot be read. If it is a folder, drop the files in it");
    reader.onload = () => {
      const text = String(reader.result);
      if (text.includes("\0")) refuse("is not a text file");
      else resolve(text);
    };
    reader.readAsText(file);
  });
}

function withDocument(text: string, next: string): string {
  if (text.trim() === "") return next;
  const marker = /^---\r?\n/.test(next) ? "" : "---\n";
  return `${text}${text.endsWith("\n") ? "" : "\n"}${marker}${next}`;
}
