// Copies text, and shows it: a browser may refuse the clipboard, and people like to look first.
// Whatever the dialog shows is also on the clipboard, or else the dialog says that it is not.

import { byId, messageOf } from "./dom.ts";
import { type Deployment, registryProblem } from "./engine.ts";

type Choices = Pick<Deployment, "mode" | "registry">;

export interface Offer {
  title: string;
  hint: string;
  /** Given if the mode and the registry apply. The mode is remembered under this name. */
  deploys?: string;
  text(choices: Choices): string | Promise<string>;
}

export class CopyDialog {
  readonly #dialog = byId("copy", HTMLDialogElement);
  readonly #text = byId("copy-text", HTMLTextAreaElement);
  readonly #status = byId("copy-status", HTMLElement);
  readonly #options = byId("copy-options", HTMLElement);
  readonly #mode = byId("mode", HTMLSelectElement);
  readonly #registry = byId("registry", HTMLInputElement);
  /** Denying is chosen for one thing, and never left over from another. */
  readonly #modes = new Map<string | undefined, string>();
  #offer: Offer | undefined;

  constructor() {
    this.#options.addEventListener("input", () => this.#copy());
    byId("copy-form", HTMLFormElement).addEventListener("submit", (event) => {
      event.preventDefault();
      this.#copy(true);
    });
    byId("copy-close", HTMLButtonElement).addEventListener("click", () => this.#dialog.close());
  }

  async open(offer: Offer): Promise<void> {
    this.#offer = offer;
    byId("copy-title", HTMLElement).textContent = offer.title;
    byId("copy-hint", HTMLElement).textContent = offer.hint;
    this.#options.hidden = !offer.deploys;
    this.#mode.value = this.#modes.get(offer.deploys) ?? "monitor";
    this.#show("", "");
    this.#dialog.showModal();
    await this.#copy(true);
  }

  /** The focus may move to what needs attention, unless somebody is typing. */
  async #copy(mayFocus = false): Promise<void> {
    if (!this.#offer) return;
    const choices = { mode: this.#mode.value, registry: this.#registry.value.trim() };
    this.#modes.set(this.#offer.deploys, choices.mode);
    const problem = this.#offer.deploys ? registryProblem(choices.registry) : undefined;
    byId("registry-problem", HTMLElement).textContent = problem ?? "";
    this.#registry.ariaInvalid = String(problem !== undefined);
    if (problem) {
      if (mayFocus) this.#registry.focus();
      return this.#show("", "Not copied yet.");
    }
    try {
      this.#show(await this.#offer.text(choices), "");
    } catch (error) {
      return this.#show("", messageOf(error), "error");
    }
    const text = this.#text.value;
    const isCopied = await writeClipboard(text);
    // Another key may have changed the text meanwhile, and then its own copy reports.
    if (text !== this.#text.value) return;
    const advice = mayFocus ? "Copy the selected text." : "Press Enter to select the text.";
    this.#status.textContent = isCopied
      ? "Copied."
      : `The browser keeps this page from the clipboard. ${advice}`;
    if (isCopied || !mayFocus) return;
    this.#text.focus();
    this.#text.select();
  }

  #show(text: string, status: string, className = ""): void {
    this.#text.value = text;
    this.#text.hidden = text === "";
    this.#status.textContent = status;
    this.#status.className = className;
  }
}

async function writeClipboard(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}
