// Connects the workspace, the engine and the verdicts.

import { CopyDialog } from "./copy-dialog.ts";
import { byId, messageOf, tell } from "./dom.ts";
import { onDrop, readText, withDocuments } from "./drop.ts";
import {
  type Deployment,
  type JsonObject,
  type Report,
  review,
  type Scenario,
  suggest,
} from "./engine.ts";
import { example } from "./examples.ts";
import { admissionPolicies, chartValues } from "./export.ts";
import { fromFragment, toFragment } from "./link.ts";
import { marksIn } from "./marks.ts";
import { ProfilePickers } from "./profile-pickers.ts";
import { addExceptions, applied, type Change, setKey } from "./settings-edit.ts";
import { Verdicts } from "./verdicts.ts";
import { Workspace } from "./workspace.ts";

/** A check slower than this would hold up keys, so it waits for a pause in the typing. */
const INSTANT_MS = 60;
const LONGEST_PAUSE_MS = 500;

export class Playground {
  readonly #workspace: Workspace;
  readonly #profile = new ProfilePickers((key, word) =>
    this.#editSettings((text) => setKey(text, key, word)),
  );
  readonly #dialog = new CopyDialog();
  readonly #list = byId("verdicts", HTMLElement);
  readonly #exceptAll = byId("except-all", HTMLButtonElement);
  readonly #verdicts = new Verdicts({
    reveal: (pane, position) => this.#workspace.editors[pane].reveal(position),
    except: ({ exception }, { object }) =>
      this.#except(exception ? [{ ...exception, reason: `needed by ${object}` }] : []),
  });
  #timer: number | undefined;
  #lastCheckMs = 0;

  /** Opens the scenario of the page's link, or else an example. */
  static async open(): Promise<void> {
    const page = new Playground((await linked()) ?? example("pod-security"));
    page.#check();
  }

  private constructor(scenario: Scenario) {
    this.#workspace = new Workspace(scenario, () => this.#schedule());
    const onClick = (id: string, action: () => void): void =>
      byId(id, HTMLButtonElement).addEventListener("click", action);
    onClick("example", () => this.#workspace.load(example(this.#workspace.scenario.policy)));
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
    onDrop((files, target) => this.#addFiles(files, target).catch(tell));
    window.addEventListener("hashchange", ({ oldURL }) => this.#followLink(oldURL));
    window.addEventListener("beforeunload", (event) => {
      if (this.#workspace.isEdited) event.preventDefault();
    });
  }

  async #followLink(formerAddress: string): Promise<void> {
    const scenario = await linked();
    if (!scenario) return;
    if (this.#workspace.isEdited && !confirm("Replace your edits with what this link holds?")) {
      history.replaceState(null, "", formerAddress);
      return;
    }
    this.#workspace.loadFromLink(scenario);
    this.#schedule();
  }

  /** Manifests are added to those that are there. Settings are one document, so they replace. */
  async #addFiles(files: File[], target: Node): Promise<void> {
    const { manifests, settings } = this.#workspace.editors;
    const texts = await Promise.all(files.map(readText));
    if (!byId("settings-pane", HTMLElement).contains(target)) {
      manifests.replace(withDocuments(manifests.text, texts));
    } else if (texts.length > 1) {
      throw new Error("Nothing was added, because the settings are one file.");
    } else {
      settings.replace(texts.join(""));
    }
  }

  #schedule(): void {
    tell("");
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
      this.#profile.show(this.#workspace.editors.settings.text);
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
      editor.replace(applied(editor.text, changes(editor.text)));
    } catch (error) {
      tell(error);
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

/** The scenario in the page's address. If there is one that cannot be read, the page says why. */
async function linked(): Promise<Scenario | undefined> {
  try {
    return location.hash ? await fromFragment(location.hash) : undefined;
  } catch (error) {
    tell(error);
    return undefined;
  }
}
