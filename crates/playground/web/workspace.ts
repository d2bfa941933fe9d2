// The editors and controls that hold a scenario.

import { byId, setOptions } from "./dom.ts";
import { Editor } from "./editor.ts";
import { type Pane, policyNames, type Scenario } from "./engine.ts";
import { example, ownerOfSettings } from "./examples.ts";
import { type Direction, directionOf, History, type Track } from "./history.ts";
import { RequestForm } from "./request-form.ts";

export class Workspace {
  readonly #history = new History(() => {
    this.isEdited = true;
    this.onChange();
  });
  readonly #picker = byId<HTMLSelectElement>("policy");
  readonly #request = new RequestForm(this.#history);
  readonly #manifests: Editor;
  /** An editor for each key of the chart, so that picking another loses no text and no undo. */
  readonly #settings = new Map<string, Editor>();
  #policy = "";
  /** Until somebody chooses an operation, each example comes with its own. */
  #isOperationChosen: boolean;
  /** Whether leaving would lose work, be it only work that undo or redo could bring back. */
  isEdited = false;

  constructor(
    scenario: Scenario,
    private readonly onChange: () => void,
  ) {
    const { policy, manifests, settings } = scenario;
    this.#isOperationChosen = scenario.operation !== example(policy).operation;
    this.#request.show(scenario);
    this.#manifests = new Editor("manifests", manifests, this.#history);
    this.#manifests.show();
    this.#settings.set(ownerOfSettings(policy), new Editor("settings", settings, this.#history));
    setOptions(this.#picker, policyNames());
    this.#show(policy);
    this.#picker.addEventListener("change", () => this.#pick(this.#picker.value));
    byId("operation").addEventListener("input", () => {
      this.#isOperationChosen = true;
    });
    for (const direction of ["undo", "redo"] as const) {
      byId(direction).addEventListener("click", () => this.#move(direction));
    }
    window.addEventListener("keydown", (event) => this.#undoOrRedo(event), { capture: true });
  }

  get editors(): Record<Pane, Editor> {
    const owner = ownerOfSettings(this.#policy);
    const settings =
      this.#settings.get(owner) ?? new Editor("settings", example(owner).settings, this.#history);
    this.#settings.set(owner, settings);
    return { manifests: this.#manifests, settings };
  }

  get scenario(): Scenario {
    const { manifests, settings } = this.editors;
    const texts = { manifests: manifests.text, settings: settings.text };
    return { policy: this.#policy, ...texts, ...this.#request.values };
  }

  /** Replaces all that is on show, in a step that can be undone. */
  load(scenario: Scenario): void {
    this.#show(scenario.policy);
    this.#isOperationChosen = scenario.operation !== example(scenario.policy).operation;
    this.#request.replace(scenario);
    this.editors.manifests.replace(scenario.manifests);
    this.editors.settings.replace(scenario.settings);
  }

  /** As `load`, for a scenario that the page's address holds, and that leaving cannot lose. */
  loadFromLink(scenario: Scenario): void {
    this.load(scenario);
    const others = [...this.#settings.values()].filter((it) => it !== this.editors.settings);
    this.isEdited &&= others.some((editor) => editor.depth > 0);
    this.onChange();
  }

  get #tracks(): Track[] {
    return [this.#request, ...Object.values(this.editors)];
  }

  #move(direction: Direction, focused?: Track): void {
    this.#history.move(direction, this.#tracks, focused);
  }

  #show(policy: string): void {
    this.#policy = this.#picker.value = policy;
    byId("profile").hidden = ownerOfSettings(policy) !== "pod-security";
    this.editors.settings.show();
  }

  /** Manifests and their operation stay, unless they are only an example. Picking is not a step to undo. */
  #pick(policy: string): void {
    const { manifests, operation } = example(policy);
    if (this.#manifests.text === example(this.#policy).manifests) {
      this.#manifests.substitute(manifests);
      if (!this.#isOperationChosen) this.#request.show({ operation });
    }
    this.#show(policy);
    this.onChange();
  }

  /** Left to itself, the browser would undo in whichever editor was typed in last. */
  #undoOrRedo(event: KeyboardEvent): void {
    const direction = directionOf(event);
    const focused = this.#tracks.find((track) => track.hasFocus);
    if (!direction || (!focused && event.composedPath()[0] instanceof HTMLInputElement)) return;
    event.preventDefault();
    if (!document.querySelector("dialog[open]")) this.#move(direction, focused);
  }
}
