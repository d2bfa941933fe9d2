// The controls that say how the manifests are sent: the operation, the namespace and the user.

import { byId } from "./dom.ts";
import type { Scenario } from "./engine.ts";
import type { History, Track } from "./history.ts";

const TYPED = ["namespace", "user", "groups"] as const;
const FIELDS = ["operation", ...TYPED] as const;
type Field = (typeof FIELDS)[number];
type Request = Pick<Scenario, Field>;

export class RequestForm implements Track {
  readonly #history: History;
  readonly #onEdit: () => void;
  /** Each change, as the values that reverse it. Those from `depth` on have been undone. */
  readonly #changes: Partial<Request>[] = [];
  #values: Request;
  /** The field in which further keys belong to the last change. */
  #typingIn: Field | undefined;
  depth = 0;

  constructor(
    { operation, namespace, user, groups }: Request,
    history: History,
    onEdit: () => void,
  ) {
    this.#history = history;
    this.#onEdit = onEdit;
    this.#values = { operation, namespace, user, groups };
    this.show(this.#values);
    for (const field of FIELDS) {
      control(field).addEventListener("input", () => this.#type(field));
      control(field).addEventListener("change", () => {
        this.#typingIn = undefined;
      });
    }
  }

  get values(): Request {
    return this.#values;
  }

  get hasFocus(): boolean {
    return TYPED.some((field) => control(field) === document.activeElement);
  }

  /** Shows values without making a change that could be undone. Returns those that they replace. */
  show(values: Partial<Request>): Partial<Request> {
    const replaced: Partial<Request> = {};
    for (const field of FIELDS) {
      const value = values[field];
      if (value === undefined) continue;
      if (value !== this.#values[field]) replaced[field] = this.#values[field];
      // Setting the same text again would move the cursor.
      if (value !== control(field).value) control(field).value = value;
      this.#values = { ...this.#values, [field]: value };
    }
    // What bears on the verdict is never out of sight.
    if (TYPED.some((field) => values[field])) byId("request", HTMLDetailsElement).open = true;
    return replaced;
  }

  replace(values: Partial<Request>): void {
    const replaced = this.show(values);
    if (Object.keys(replaced).length === 0) return;
    this.#changes.splice(this.depth, Infinity, replaced);
    this.depth += 1;
    this.#typingIn = undefined;
    this.#record();
  }

  undo(): void {
    this.depth -= 1;
    this.#reverse(this.depth);
  }

  redo(): void {
    this.depth += 1;
    this.#reverse(this.depth - 1);
  }

  #type(field: Field): void {
    const values = { [field]: control(field).value };
    if (this.#typingIn === field) {
      this.show(values);
      this.#record();
    } else {
      this.replace(values);
      this.#typingIn = field;
    }
  }

  #record(): void {
    this.#history.record(this);
    this.#onEdit();
  }

  #reverse(index: number): void {
    this.#changes[index] = this.show(this.#changes[index] ?? {});
    this.#typingIn = undefined;
    this.#onEdit();
  }
}

function control(field: Field): HTMLInputElement | HTMLSelectElement {
  return field === "operation" ? byId(field, HTMLSelectElement) : byId(field, HTMLInputElement);
}
