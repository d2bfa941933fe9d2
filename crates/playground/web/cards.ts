// The elements that show one verdict, error or note.

import { structuredPatch } from "diff";
import { button, counted, element } from "./dom.ts";
import type {
  FindingView,
  Pane,
  Position,
  Remark,
  Standing,
  Styled,
  VerdictView,
} from "./engine.ts";
import { hangingStyle } from "./indentation.ts";

export interface Actions {
  reveal(pane: Pane, position: Position): void;
  choose(action: "fix" | "except", finding: FindingView, verdict: VerdictView): void;
}

/** Each verdict's words, in the order in which verdicts are listed. */
export const STANDINGS: Record<Standing, string> = {
  denied: "denied",
  notJudged: "not judged",
  partlyJudged: "partly judged",
  warned: "warned",
  changed: "changed",
  allowed: "allowed",
  outside: "outside this policy",
};

const LABELS = { error: "", notJudged: "Not judged: ", assumed: "Assumed: ", other: "Note: " };

/** `findings` are those of the verdict's for which there is room. */
export function verdictCard(
  verdict: VerdictView,
  findings: FindingView[],
  actions: Actions,
): HTMLElement {
  const { standing, object, location, messages, remarks, excused, mutation } = verdict;
  const heading = element(
    "header",
    "bar",
    element("span", "standing", STANDINGS[standing]),
    element("h3", "", object),
    place("manifests", location.start, actions),
    excused > 0 && element("span", "muted", counted(excused, "finding", "findings"), " excused"),
  );
  const words = messages.map((text) => element("p", "message", text));
  const rows = element("ul", "", ...findings.map((it) => findingRow(it, verdict, actions)));
  // Findings say more clearly what the messages say.
  const folded = () =>
    element("details", "", element("summary", "", "The cluster's message"), ...words);
  return element(
    "article",
    standing,
    heading,
    ...remarks.map((text) => element("p", "remark", text)),
    mutation?.podOnly && element("p", "", "It stays as it is, and its Pods get this:"),
    mutation && difference(mutation.before, mutation.after),
    ...(verdict.findings.length > 0 ? [rows, folded()] : words),
  );
}

export function remarkCard(remark: Remark, actions: Actions): HTMLElement {
  const { kind, pane, position, objects, message } = remark;
  const where = pane && position ? [place(pane, position, actions, `${pane}, `), " "] : [];
  const more = objects > 1 && `and ${objects - 1} more `;
  const label = element("strong", "", LABELS[kind]);
  return element("p", kind === "error" ? "error" : `note ${kind}`, ...where, more, label, message);
}

function findingRow(finding: FindingView, verdict: VerdictView, actions: Actions): HTMLElement {
  const { control, holder, podOnly, state, remedy, location, remarks, fix, canExcept } = finding;
  const choice = (action: "fix" | "except", [look, text]: Styled): HTMLElement => {
    const made = button(look, text, () => actions.choose(action, finding, verdict));
    made.ariaLabel = `${text} for ${control} in ${holder}`;
    return made;
  };
  const where = ` in ${holder}${podOnly ? ", once it is created" : ""} `;
  const line = place("manifests", location.start, actions);
  const text = [
    element("p", "", element("strong", "control", control), where, line),
    element("code", "", state),
    element("p", "", "Remedy: ", element("span", "remedy", remedy)),
    ...remarks.map((remark) => element("p", ...remark)),
  ];
  const except = canExcept && choice("except", ["except", "Add exception"]);
  const choices = element("div", "choices", fix && choice("fix", fix), except);
  return element("li", "finding", element("div", "", ...text), choices);
}

function place(pane: Pane, position: Position, actions: Actions, prefix = ""): HTMLElement {
  const made = element("button", "place", `${prefix}line ${position.line}`);
  made.addEventListener("click", () => actions.reveal(pane, position));
  return made;
}

function difference(before: string, after: string): HTMLElement {
  const { hunks } = structuredPatch("", "", before, after);
  const lines = hunks.flatMap((hunk) => [...(hunk.newStart > 1 ? [" ..."] : []), ...hunk.lines]);
  const shown = element("pre", "");
  for (const line of lines) {
    const tag = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
    const row = element(tag, "", `${line[0]} ${line.slice(1)}\n`);
    row.style.cssText = hangingStyle(`  ${line.slice(1)}`);
    shown.append(row);
  }
  return shown;
}
