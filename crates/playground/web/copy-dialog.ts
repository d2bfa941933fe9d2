// Copies text, and shows it: a browser may refuse the clipboard, and people like to look first.

import { byId, messageOf } from "./dom.ts";

export interface Offer {
  title: string;
  hint: string;
  /** Whether the mode and the registry apply. */
  isDeployment: boolean;
  text(options: { mode: string; registry: string }): string | Promise<string>;
}

export class CopyDialog {
  readonly #dialog = byId("copy", HTMLDialogElement);
  readonly #text = byId("copy-text", HTMLTextAreaElement);
  readonly #status = byId("copy-status", HTMLElement);
  readonly #again = byId("copy-again", HTMLButtonElement);
  readonly #options = byId("copy-options", HTMLElement);
  readonly #mode = byId("mode", HTMLSelectElement);
  readonly #registry = byId("registry", HTMLInputElement);
  #offer: Offer | undefined;

  constructor() {
    this.#options.addEventListener("input", () => this.#fill("Changed, and not copied yet."));
    this.#again.addEventListener("click", () => this.#copy());
  }

  async open(offer: Offer): Promise<void> {
    this.#offer = offer;
    byId("copy-title", HTMLElement).textContent = offer.title;
    byId("copy-hint", HTMLElement).textContent = offer.hint;
    this.#options.hidden = !offer.isDeployment;
    // Denying is chosen each time, and never left over from another policy.
    this.#mode.value = "monitor";
    const isFilled = await this.#fill("");
    this.#dialog.showModal();
    if (isFilled) await this.#copy();
  }

  async #fill(status: string): Promise<boolean> {
    const options = { mode: this.#mode.value, registry: this.#registry.value.trim() };
    try {
      this.#text.value = (await this.#offer?.text(options)) ?? "";
      this.#say(status);
    } catch (error) {
      this.#text.value = "";
      this.#say(messageOf(error), "error");
    }
    const isFilled = this.#text.value !== "";
    this.#text.hidden = this.#again.hidden = !isFilled;
    return isFilled;
  }

  async #copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(this.#text.value);
      this.#say("Copied.");
    } catch {
      this.#text.focus();
      this.#text.select();
      this.#say("The browser keeps this page from the clipboard. Copy the selected text.");
    }
  }

  #say(message: string, className = ""): void {
    this.#status.textContent = message;
    this.#status.className = className;
  }
}
