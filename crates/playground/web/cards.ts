// The elements that show one verdict, error or note.

import { structuredPatch } from "diff";
import { button, type Child, element } from "./dom.ts";
import type { Finding, Mutation, Pane, Position, Remark, Verdict } from "./engine.ts";

export interface Actions {
  reveal(pane: Pane, position: Position): void;
  fix(finding: Finding, verdict: Verdict): void;
  except(finding: Finding, verdict: Verdict): void;
}

const NOTE_LABELS: Record<Remark["kind"], string> = {
  error: "",
  notJudged: "Not judged:",
  assumed: "Assumed:",
  other: "Note:",
};

/** `findings` are those of the verdict's for which there is room. */
export function verdictCard(verdict: Verdict, findings: Finding[], actions: Actions): HTMLElement {
  const { standing, object, location, message, podMessage, remarks, mutation } = verdict;
  const heading = element(
    "header",
    "",
    element("span", "standing", standing),
    element("h3", "", object),
    place("manifests", location.start, actions),
  );
  const words = [
    message && element("p", "message", message),
    podMessage && podMessage !== message && element("p", "", `Its Pods: ${podMessage}`),
  ];
  const details: Child[] = [
    verdict.findings.length > 0 &&
      element("ul", "", ...findings.map((finding) => findingRow(finding, verdict, actions))),
    mutation?.podOnly === true && element("p", "", "It stays as it is, and its Pods get this:"),
    mutation && difference(mutation),
  ];
  // Findings and differences say more clearly what the message says.
  const messages =
    message && details.some(Boolean)
      ? [element("details", "", element("summary", "", "The cluster's message"), ...words)]
      : words;
  const sentences = remarks.map((text) => element("p", "remark", text));
  return element("article", standing, heading, ...sentences, ...details, ...messages);
}

export function remarkCard(remark: Remark, actions: Actions): HTMLElement {
  const { kind, pane, position, objects, message } = remark;
  const parts = [
    pane && position && place(pane, position, actions, `${pane}, `),
    objects > 1 && `and ${objects - 1} more`,
    NOTE_LABELS[kind] && element("strong", "", NOTE_LABELS[kind]),
    message,
  ];
  const spaced = parts.flatMap((part) => (part ? [" ", part] : [])).slice(1);
  return element("p", kind === "error" ? "error" : `note ${kind}`, ...spaced);
}

function findingRow(finding: Finding, verdict: Verdict, actions: Actions): HTMLElement {
  const { control, container, field, value, remedy, podOnly, location } = finding;
  const { nearMisses, fixClass, noException } = finding;
  const where = container === null ? "the pod" : `container ${container}`;
  const choice = (action: "fix" | "except", text: string): HTMLElement => {
    // The second half of a double click would land on the next finding, unseen.
    const made = button(
      action,
      text,
      (event) => event.detail < 2 && actions[action](finding, verdict),
    );
    made.ariaLabel = `${text} for ${control} in ${where}`;
    return made;
  };
  const text = element(
    "div",
    "",
    element(
      "p",
      "",
      element("strong", "control", control),
      ` in ${where}${podOnly ? ", once it is created" : ""} `,
      place("manifests", location.start, actions),
    ),
    element("code", "", value === null ? `${field} is not set` : `${field}: ${value}`),
    element("p", "", "Remedy: ", element("span", "remedy", remedy)),
    ...nearMisses.map((it) => element("p", "near-miss", `Warning: ${it}`)),
    noException && element("p", "muted", `No exception is offered: ${noException}.`),
  );
  const choices = element(
    "div",
    "choices",
    fixClass && choice("fix", `Fix (${fixClass})`),
    !noException && choice("except", "Add exception"),
  );
  return element("li", "finding", text, choices);
}

function place(pane: Pane, position: Position, actions: Actions, prefix = ""): HTMLElement {
  return button("place", `${prefix}line ${position.line}`, () => actions.reveal(pane, position));
}

function difference({ before, after }: Mutation): HTMLElement {
  const { hunks } = structuredPatch("", "", before, after);
  const lines = hunks.flatMap((hunk) => [...(hunk.newStart > 1 ? [" ..."] : []), ...hunk.lines]);
  const shown = element("pre", "");
  for (const line of lines) {
    const tag = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
    shown.append(element(tag, "", `${line[0]} ${line.slice(1)}\n`));
  }
  return shown;
}
