// The controls that say how the manifests are sent: the operation, the namespace and the user.

import { byId } from "./dom.ts";
import type { Scenario } from "./engine.ts";
import type { Direction, History, Track } from "./history.ts";

const TYPED = ["namespace", "user", "groups"] as const;
const FIELDS = ["operation", ...TYPED] as const;
type Field = (typeof FIELDS)[number];
type Request = Pick<Scenario, Field>;

export class RequestForm implements Track {
  /** Each change, as the values that reverse it. Those from `depth` on have been undone. */
  readonly #changes: Partial<Request>[] = [];
  /** The field in which further keys belong to the last change. */
  #typingIn: Field | undefined;
  readonly values: Request = { operation: "", namespace: "", user: "", groups: "" };
  depth = 0;

  constructor(private readonly history: History) {
    for (const field of FIELDS) {
      byId(field).addEventListener("input", () =>
        this.replace({ [field]: control(field).value }, field),
      );
      byId(field).addEventListener("change", () => {
        this.#typingIn = undefined;
      });
    }
  }

  get hasFocus(): boolean {
    return TYPED.some((field) => control(field) === document.activeElement);
  }

  /** Shows values without making a change that could be undone. Returns those that they replace. */
  show(values: Partial<Request>): Partial<Request> {
    const replaced: Partial<Request> = {};
    for (const field of FIELDS) {
      const value = values[field] ?? this.values[field];
      if (value !== this.values[field]) replaced[field] = this.values[field];
      // Setting the same text again would move the cursor.
      if (value !== control(field).value) control(field).value = value;
      this.values[field] = value;
    }
    // What bears on the verdict is never out of sight.
    if (TYPED.some((field) => values[field])) byId<HTMLDetailsElement>("request").open = true;
    return replaced;
  }

  replace(values: Partial<Request>, typedIn?: Field): void {
    const replaced = this.show(values);
    if (Object.keys(replaced).length === 0) return;
    if (!typedIn || typedIn !== this.#typingIn)
      this.#changes.splice(this.depth++, Infinity, replaced);
    this.#typingIn = typedIn;
    this.history.record(this);
  }

  move(direction: Direction): void {
    const index = direction === "undo" ? --this.depth : this.depth++;
    this.#changes[index] = this.show(this.#changes[index] ?? {});
    this.#typingIn = undefined;
  }
}

const control = (field: Field) => byId<HTMLInputElement | HTMLSelectElement>(field);
