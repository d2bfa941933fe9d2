// Files that are dropped on the page.

import { LONGEST_TEXT } from "./engine.ts";

/** UTF-8 takes at most this many bytes for what counts as one character here. */
const MOST_BYTES_PER_CHARACTER = 3;

/** Calls `take` with files that are dropped anywhere, which the browser would otherwise open. */
export function onDrop(take: (files: File[], target: Node) => void): void {
  const hasFiles = (event: DragEvent): boolean =>
    event.dataTransfer?.types.includes("Files") ?? false;
  window.addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
  const drop = (event: DragEvent): void => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    event.stopPropagation();
    take([...(event.dataTransfer?.files ?? [])], event.target as Node);
  };
  // Before an editor, which would join the files at the pointer.
  window.addEventListener("drop", drop, { capture: true });
}

/** A file's text. Unlike `File.text`, a FileReader heeds the byte order mark of UTF-16. */
export function readText(file: File): Promise<string> {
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

/** `present`, followed by each of `added` as documents of its own. */
export function withDocuments(present: string, added: string[]): string {
  const append = (text: string, next: string): string => {
    if (text.trim() === "") return next;
    const marker = /^---\r?\n/.test(next) ? "" : "---\n";
    return `${text}${text.endsWith("\n") ? "" : "\n"}${marker}${next}`;
  };
  return added.reduce(append, present);
}
