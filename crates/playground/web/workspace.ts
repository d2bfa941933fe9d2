// The editors and pickers that hold a scenario.

import { byId, setOptions } from "./dom.ts";
import { Editor } from "./editor.ts";
import type { Scenario } from "./engine.ts";
import { catalog, type Pane, type Policy, type ProfileKey, readMap } from "./engine.ts";
import { example } from "./examples.ts";

export const PROFILE_KEYS: ProfileKey[] = ["level", "version"];
const REQUEST_FIELDS = ["namespace", "user", "groups"] as const;

export class Workspace {
  readonly editors: Record<Pane, Editor>;
  readonly #onChange: () => void;
  readonly #catalog = catalog();
  readonly #picker = byId("policy", HTMLSelectElement);
  readonly #operation = byId("operation", HTMLSelectElement);
  /** The settings of policies that are not on show, so that picking another loses nothing. */
  readonly #shelved = new Map<Policy, string>();
  #policy: Policy = "pod-security";
  #loaded: Scenario[] = [];

  constructor(onChange: () => void) {
    this.#onChange = onChange;
    this.editors = {
      manifests: new Editor(byId("manifests", HTMLElement), "Manifests", onChange),
      settings: new Editor(byId("settings", HTMLElement), "Settings", onChange),
    };
    setOptions(this.#picker, this.#catalog.policies);
    for (const key of PROFILE_KEYS) setOptions(picker(key), this.#catalog.choices[key]);
    this.#picker.addEventListener("change", () => this.#pick(this.#picker.value as Policy));
    for (const field of [this.#operation, ...REQUEST_FIELDS.map(input)]) {
      field.addEventListener("input", onChange);
    }
  }

  get scenario(): Scenario {
    return {
      policy: this.#policy,
      manifests: this.editors.manifests.text,
      settings: this.editors.settings.text,
      operation: this.#operation.value,
      namespace: input("namespace").value,
      user: input("user").value,
      groups: input("groups").value,
    };
  }

  /** Whether leaving the page would lose any text. */
  get isEdited(): boolean {
    const { policy, manifests, settings } = this.scenario;
    const examples = this.#catalog.policies.map(example);
    const known = [...examples, ...this.#loaded].flatMap((it) => [it.manifests, it.settings]);
    const shelved = [...this.#shelved].filter(([other]) => other !== policy).map(([, it]) => it);
    return [manifests, settings, ...shelved].some((text) => text && !known.includes(text));
  }

  load(scenario: Scenario): void {
    this.#show(scenario);
    this.#loaded = [scenario];
  }

  #show(scenario: Scenario): void {
    if (this.#loaded.length > 0) this.#shelved.set(this.#policy, this.editors.settings.text);
    this.#policy = this.#picker.value = scenario.policy;
    this.#operation.value = scenario.operation;
    for (const field of REQUEST_FIELDS) input(field).value = scenario[field];
    // What bears on the verdict is never out of sight.
    byId("request", HTMLDetailsElement).open = REQUEST_FIELDS.some((field) => scenario[field]);
    byId("profile", HTMLElement).hidden = scenario.policy !== "pod-security";
    this.editors.manifests.text = scenario.manifests;
    this.editors.settings.text = scenario.settings;
  }

  /** The level and version live in the settings, and their pickers follow the text. */
  showProfile(): void {
    const settings = readMap(this.editors.settings.text);
    for (const key of PROFILE_KEYS) {
      picker(key).disabled = !settings;
      picker(key).value = String(settings?.[key] ?? this.#catalog.defaults[key]);
    }
  }

  /** Manifests stay, unless they are only an example. */
  #pick(policy: Policy): void {
    if (policy === this.#policy) return;
    const [present, next] = [this.scenario, example(policy)];
    const isExample = present.manifests === example(present.policy).manifests;
    this.#show({
      ...present,
      policy,
      operation: next.operation,
      manifests: isExample ? next.manifests : present.manifests,
      settings: this.#shelved.get(policy) ?? next.settings,
    });
    this.#onChange();
  }
}

export function picker(key: ProfileKey): HTMLSelectElement {
  return byId(key, HTMLSelectElement);
}

function input(field: (typeof REQUEST_FIELDS)[number]): HTMLInputElement {
  return byId(field, HTMLInputElement);
}
