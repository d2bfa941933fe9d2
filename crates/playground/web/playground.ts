// Connects the workspace, the engine and the verdicts.

import { CopyDialog } from "./copy-dialog.ts";
import { byId, messageOf } from "./dom.ts";
import { type JsonObject, type Report, review, type Scenario, suggest } from "./engine.ts";
import { example } from "./examples.ts";
import { chartValues, type Deployment } from "./export/chart.ts";
import { admissionPolicies } from "./export/policy.ts";
import { fromFragment, toFragment } from "./link.ts";
import { marksIn } from "./marks.ts";
import { addExceptions, type Change, setKey } from "./settings-edit.ts";
import { Verdicts } from "./verdicts.ts";
import { PROFILE_KEYS, picker, Workspace } from "./workspace.ts";

/** A check slower than this would hold up keys, so it waits for a pause in the typing. */
const INSTANT_MS = 60;
const LONGEST_PAUSE_MS = 500;

export class Playground {
  readonly #workspace = new Workspace(() => this.#schedule());
  readonly #dialog = new CopyDialog();
  readonly #notice = byId("notice", HTMLElement);
  readonly #list = byId("verdicts", HTMLElement);
  readonly #exceptAll = byId("except-all", HTMLButtonElement);
  readonly #verdicts = new Verdicts({
    reveal: (pane, position) => this.#workspace.editors[pane].reveal(position),
    except: ({ exception }, { object }) =>
      this.#except(exception ? [{ ...exception, reason: `needed by ${object}` }] : []),
  });
  #timer: number | undefined;
  #lastCheckMs = 0;

  constructor() {
    for (const key of PROFILE_KEYS) {
      picker(key).addEventListener("change", () =>
        this.#editSettings((text) => setKey(text, key, picker(key).value)),
      );
    }
    const onClick = (id: string, action: () => void): void =>
      byId(id, HTMLButtonElement).addEventListener("click", action);
    onClick("example", () => this.#load(example(this.#workspace.scenario.policy)));
    onClick("except-all", () => {
      this.#except(suggest(this.#workspace.scenario));
      this.#list.focus();
    });
    onClick("copy-values", () =>
      this.#export("Chart values", "For helm install or upgrade, with --values.", chartValues),
    );
    onClick("copy-policy", () =>
      this.#export("ClusterAdmissionPolicy", "What the chart would install.", admissionPolicies),
    );
    onClick("copy-link", () => this.#share());
    window.addEventListener("hashchange", () => this.#followLink());
    window.addEventListener("beforeunload", (event) => {
      if (this.#workspace.isEdited) event.preventDefault();
    });
  }

  async open(): Promise<void> {
    this.#load(example("pod-security"));
    await this.#followLink();
  }

  async #followLink(): Promise<void> {
    try {
      if (location.hash) this.#load(await fromFragment(location.hash));
    } catch (error) {
      this.#notice.textContent = messageOf(error);
    }
  }

  #load(scenario: Scenario): void {
    this.#workspace.load(scenario);
    this.#check();
  }

  #schedule(): void {
    this.#notice.textContent = "";
    this.#list.ariaBusy = "true";
    window.clearTimeout(this.#timer);
    const pause = Math.min(this.#lastCheckMs, LONGEST_PAUSE_MS);
    const delay = this.#lastCheckMs < INSTANT_MS ? 0 : pause;
    this.#timer = window.setTimeout(() => this.#check(), delay);
  }

  #check(): void {
    window.clearTimeout(this.#timer);
    const start = performance.now();
    let report: Report | undefined;
    try {
      this.#workspace.showProfile();
      report = review(this.#workspace.scenario);
      this.#verdicts.show(report);
    } catch (error) {
      this.#verdicts.showFailure(messageOf(error));
    }
    for (const pane of ["manifests", "settings"] as const) {
      this.#workspace.editors[pane].mark(report ? marksIn(pane, report) : []);
    }
    this.#exceptAll.hidden = !report?.results.some(({ findings }) =>
      findings.some((it) => it.exception),
    );
    this.#list.ariaBusy = "false";
    performance.clearMeasures("check");
    this.#lastCheckMs = performance.measure("check", { start }).duration;
  }

  #except(exceptions: JsonObject[]): void {
    if (exceptions.length > 0) this.#editSettings((text) => addExceptions(text, exceptions));
  }

  #editSettings(changes: (text: string) => Change[]): void {
    const editor = this.#workspace.editors.settings;
    try {
      editor.edit(changes(editor.text));
    } catch (error) {
      this.#notice.textContent = messageOf(error);
    }
    this.#check();
  }

  #export(title: string, hint: string, write: (deployment: Deployment) => string): void {
    const scenario = { ...this.#workspace.scenario, manifests: "" };
    const text = (options: Pick<Deployment, "mode" | "registry">): string => {
      const [error] = review(scenario).errors;
      if (error) throw new Error(`Fix the settings first: ${error.message}`);
      return write({ policy: scenario.policy, settings: scenario.settings, ...options });
    };
    this.#dialog.open({ title, hint, isDeployment: true, text });
  }

  #share(): void {
    const page = location.href.replace(/#.*/, "");
    this.#dialog.open({
      title: "Link",
      hint: "It holds the manifests and the settings, so whoever gets it can read them.",
      isDeployment: false,
      text: async () => page + (await toFragment(this.#workspace.scenario)),
    });
  }
}
