// Copies text, and shows it: a browser may refuse the clipboard, and people like to look first.
// Only a press changes the clipboard.

import { byId, messageOf } from "./dom.ts";
import { registryProblem } from "./engine.ts";

export interface Offer {
  title: string;
  hint: string;
  /** Given if the mode and the registry apply. The mode is remembered under this name. */
  deploys?: string;
  text(mode: string, registry: string): string | Promise<string>;
}

const dialog = byId<HTMLDialogElement>("copy");
const area = byId<HTMLTextAreaElement>("copy-text");
const mode = byId<HTMLSelectElement>("mode");
const registry = byId<HTMLInputElement>("registry");
/** Denying is chosen for one thing, and never left over from another. */
const modes = new Map<string | undefined, string>();

export async function openDialog(offer: Offer): Promise<void> {
  byId("copy-title").textContent = offer.title;
  byId("copy-hint").textContent = offer.hint;
  byId("copy-options").hidden = !offer.deploys;
  byId("copy-options").oninput = () => preview(offer);
  byId("copy-close").onclick = () => dialog.close();
  byId("copy-form").onsubmit = (event) => {
    event.preventDefault();
    copy(offer);
  };
  mode.value = modes.get(offer.deploys) ?? "monitor";
  // YAML that wraps would show the wrong nesting.
  area.wrap = offer.deploys ? "off" : "soft";
  show("", "");
  dialog.showModal();
  // A link leaves nothing to choose, so the press that opens the dialog copies it.
  if (!offer.deploys) await copy(offer);
  else if (!(await preview(offer))) registry.focus();
}

/** Shows the text for the present choices, and returns it. It is empty if there is a problem. */
async function preview(offer: Offer): Promise<string> {
  modes.set(offer.deploys, mode.value);
  const problem = offer.deploys ? registryProblem(registry.value.trim()) : "";
  byId("registry-problem").textContent = problem;
  registry.ariaInvalid = String(problem !== "");
  try {
    show(problem ? "" : await offer.text(mode.value, registry.value.trim()), "Not copied yet.");
  } catch (error) {
    show("", messageOf(error), "error");
  }
  return area.value;
}

async function copy(offer: Offer): Promise<void> {
  const text = await preview(offer);
  if (!text) return registry.focus();
  try {
    await navigator.clipboard.writeText(text);
    // A key may have changed the text meanwhile.
    if (text === area.value) show(text, "Copied.");
  } catch {
    if (text !== area.value) return;
    show(text, "The browser keeps this page from the clipboard. Copy the selected text.");
    area.focus();
    area.select();
  }
}

function show(text: string, status: string, className = ""): void {
  area.value = text;
  area.hidden = text === "";
  Object.assign(byId("copy-status"), { textContent: status, className });
}
