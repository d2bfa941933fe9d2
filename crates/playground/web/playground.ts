// Connects the workspace, the engine and the verdicts.

import type { Actions } from "./cards.ts";
import { openDialog } from "./copy-dialog.ts";
import { byId, element, messageOf, onPress, tell } from "./dom.ts";
import { addDroppedFiles } from "./drop.ts";
import type { FindingId, FindingView, ReportView, Scenario, VerdictView } from "./engine.ts";
import * as engine from "./engine.ts";
import { example } from "./examples.ts";
import { followLinks, shareLink } from "./link.ts";
import { marksIn } from "./marks.ts";
import { onProfilePick, showProfile } from "./profile-pickers.ts";
import { showFailure, showReport } from "./verdicts.ts";
import { Workspace } from "./workspace.ts";

/** A check slower than this would hold up keys, so it waits for a pause in the typing. */
const INSTANT_MS = 60;
const LONGEST_PAUSE_MS = 500;

const VALUES_HINT =
  "Merge these into the values that your release already has. " +
  "An upgrade with these alone would reset the other policies to the chart's defaults.";
const POLICY_HINT = "What the chart would install, for kubectl apply or picket apply.";

export function startPlayground(first: Scenario): void {
  const list = byId("verdicts");
  const workspace = new Workspace(first, schedule);
  const actions: Actions = {
    reveal: (pane, position) => workspace.editors[pane].reveal(position),
    choose: (action, finding, verdict) =>
      edit(() => ({ fix, except })[action](idOf(finding, verdict))),
  };
  let timer: number | undefined;
  let lastCheckMs = 0;

  onPress(byId("example"), () => workspace.load(example(workspace.scenario.policy)));
  onPress(byId("show-verdicts"), () => byId("verdicts-title").scrollIntoView());
  onPress(byId("fix-all"), () => {
    edit(fix);
    byId("outcome").scrollIntoView({ block: "nearest" });
  });
  onPress(byId("except-all"), () => edit(except));
  onPress(byId("copy-values"), () => offer("Chart values", VALUES_HINT));
  onPress(byId("copy-policy"), () =>
    offer("ClusterAdmissionPolicy", POLICY_HINT, engine.chartObjects),
  );
  onPress(byId("copy-link"), () => shareLink(workspace.scenario).catch(tell));
  onProfilePick((key, word) => {
    const { settings } = workspace.editors;
    edit(() => settings.replace(engine.setKey(settings.text, key, word)));
  });
  addDroppedFiles(workspace);
  followLinks(workspace);
  window.addEventListener("beforeunload", (event) => workspace.isEdited && event.preventDefault());
  check();

  function schedule(): void {
    tell("");
    byId("outcome").replaceChildren();
    list.ariaBusy = "true";
    window.clearTimeout(timer);
    const pause = lastCheckMs < INSTANT_MS ? 0 : Math.min(lastCheckMs, LONGEST_PAUSE_MS);
    timer = window.setTimeout(check, pause);
  }

  function check(): void {
    window.clearTimeout(timer);
    const start = performance.now();
    const { scenario, editors } = workspace;
    let report: ReportView | undefined;
    try {
      engine.refuseLongTexts(scenario);
      showProfile(scenario.settings);
      report = engine.review(scenario);
      if (report.remarks.some((it) => it.kind === "error")) list.scrollTop = 0;
      showReport(report, actions);
    } catch (error) {
      showFailure(messageOf(error));
    }
    for (const pane of engine.PANES) editors[pane].mark(report ? marksIn(pane, report) : []);
    const offered = { "fix-all": report?.canFixAll, "except-all": report?.canExceptAll };
    for (const [id, isOffered] of Object.entries(offered)) {
      if (!isOffered && byId(id) === document.activeElement) list.focus();
      byId(id).hidden = !isOffered;
    }
    byId("for-all").hidden = !report?.canFixAll && !report?.canExceptAll;
    list.ariaBusy = "false";
    performance.clearMeasures("check");
    lastCheckMs = performance.measure("check", { start }).duration;
  }

  /** The verdicts on show can lag behind the text, and then a finding may have moved. */
  function idOf(finding: FindingView, { object }: VerdictView): FindingId {
    if (list.ariaBusy === "false") return finding.id;
    const keys = ["control", "holder", "state"] as const;
    const [same, ...others] = engine
      .review(workspace.scenario)
      .results.flatMap((verdict) => (verdict.object === object ? verdict.findings : []))
      .filter((other) => keys.every((key) => other[key] === finding[key]));
    if (same && others.length === 0) return same.id;
    throw new Error("Nothing was done, because the verdicts have just changed. Choose again.");
  }

  function fix(only?: FindingId): void {
    const { text, outcome } = engine.fix(workspace.scenario, only);
    if (text) workspace.editors.manifests.replace(text);
    byId("outcome").replaceChildren(...outcome.map((line) => element("p", "", line)));
  }

  function except(only?: FindingId): void {
    workspace.editors.settings.replace(engine.except(workspace.scenario, only));
  }

  function edit(change: () => void): void {
    try {
      change();
    } catch (error) {
      tell(error);
    }
    check();
  }

  function offer(title: string, hint: string, render = (values: string) => values): void {
    const { policy, settings } = workspace.scenario;
    const text = (mode: string, registry: string) =>
      render(engine.chartValues(policy, settings, mode, registry));
    openDialog({ title, hint, deploys: `${title} of ${policy}`, text });
  }
}
