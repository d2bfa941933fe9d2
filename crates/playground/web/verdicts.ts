// Shows a report.

import { structuredPatch } from "diff";
import { button, byId, type Child, element } from "./dom.ts";
import type { Finding, Json, Mutation, Pane, Position, Remark, Report, Verdict } from "./engine.ts";
import { toYaml, withSortedKeys } from "./yaml-text.ts";

export interface Actions {
  reveal(pane: Pane, position: Position): void;
  except(finding: Finding, verdict: Verdict): void;
}

/** Rows are drawn this many at a time, so that a long report does not slow typing. */
const PAGE_ROWS = 60;
const STANDINGS = ["denied", "warned", "changed", "allowed"] as const;
type Standing = (typeof STANDINGS)[number];

export class Verdicts {
  readonly #summary = byId("summary", HTMLElement);
  readonly #list = byId("verdicts", HTMLElement);
  readonly #actions: Actions;
  #rows = PAGE_ROWS;

  constructor(actions: Actions) {
    this.#actions = actions;
  }

  show(report: Report): void {
    if (report.errors.length > 0) this.#list.scrollTop = 0;
    this.#draw(report);
  }

  /** Errors come first, then denials. */
  #draw(report: Report): void {
    const rank = (verdict: Verdict): number => STANDINGS.indexOf(standingOf(verdict));
    const results = report.results.toSorted((one, other) => rank(one) - rank(other));
    let room = this.#rows;
    const take = <Item>(items: Item[]): Item[] => {
      const taken = items.slice(0, Math.max(room, 0));
      room -= items.length;
      return taken;
    };
    const cards = take(report.errors).map((error) => this.#remark("error", error));
    for (const verdict of results) {
      const fits = take([verdict]).length > 0;
      const findings = take(verdict.findings);
      if (fits) cards.push(this.#card(verdict, findings));
    }
    cards.push(...take(report.notes).map((note) => this.#remark("note", note)));
    if (room < 0) cards.push(button("", "Show more", () => this.#showMore(report)));
    this.#replace(summaryOf(report), cards);
  }

  /** In place of a report, so that no older verdict is taken for the present one. */
  showFailure(message: string): void {
    this.#replace("Not checked", [element("p", "error", message)]);
  }

  #showMore(report: Report): void {
    this.#rows += 5 * PAGE_ROWS;
    this.#draw(report);
  }

  /** If the focus was in the list, it goes to the button that takes the old one's place. */
  #replace(summary: string, cards: HTMLElement[]): void {
    const focused = document.activeElement;
    const alike = focused?.matches(".except") ? ".except" : "button";
    const buttons = (): HTMLElement[] => [...this.#list.querySelectorAll<HTMLElement>(alike)];
    const index = this.#list.contains(focused) ? buttons().indexOf(focused as HTMLElement) : -1;
    // An unchanged summary is not read out again.
    if (this.#summary.textContent !== summary) this.#summary.textContent = summary;
    this.#list.replaceChildren(...cards);
    if (index >= 0) (buttons()[index] ?? buttons().at(-1) ?? this.#list).focus();
  }

  #card(verdict: Verdict, findings: Finding[]): HTMLElement {
    const { object, location, message, podMessage, mutation } = verdict;
    const standing = standingOf(verdict);
    const heading = element(
      "header",
      "",
      element("span", "standing", standing),
      element("h3", "", object),
      this.#place("manifests", location.start),
    );
    const words = [
      message && element("p", "message", message),
      podMessage && podMessage !== message && element("p", "", `Its Pods: ${podMessage}`),
    ];
    const rows = findings.map((finding) => this.#finding(finding, verdict));
    const body: Child[] =
      verdict.findings.length === 0
        ? words
        : [
            element("ul", "", ...rows),
            element("details", "", element("summary", "", "The cluster's message"), ...words),
          ];
    return element("article", standing, heading, ...body, mutation && difference(mutation));
  }

  #finding(finding: Finding, verdict: Verdict): HTMLElement {
    const { control, container, field, value, remedy, podOnly, location, unnameable } = finding;
    const where = container === null ? "the pod" : `container ${container}`;
    const except = button("except", "Add exception", (event) => {
      // The second half of a double click would land on the next finding, unseen.
      if (event.detail < 2) this.#actions.except(finding, verdict);
    });
    except.ariaLabel = `Add exception for ${control} in ${where}`;
    const what = element(
      "p",
      "",
      element("strong", "control", control),
      ` in ${where}${podOnly ? ", once it is created" : ""} `,
      this.#place("manifests", location.start),
    );
    const written = element(
      "code",
      "",
      value === null ? `${field} is not set` : `${field}: ${value}`,
    );
    const text = element(
      "div",
      "",
      what,
      written,
      element("p", "", "Fix: ", element("span", "remedy", remedy)),
      unnameable && element("p", "muted", `No exception is offered: ${unnameable}.`),
    );
    return element("li", "finding", text, !unnameable && except);
  }

  #remark(kind: "error" | "note", { file, position, message }: Remark): HTMLElement {
    const place = position && this.#place(file, position, `${file}, `);
    return element("p", kind, place, place && " ", kind === "note" && "Note: ", message);
  }

  #place(pane: Pane, position: Position, prefix = ""): HTMLElement {
    return button("place", `${prefix}line ${position.line}`, () =>
      this.#actions.reveal(pane, position),
    );
  }
}

function standingOf({ allowed, message, mutation }: Verdict): Standing {
  if (!allowed) return "denied";
  if (message) return "warned";
  return mutation ? "changed" : "allowed";
}

function summaryOf({ results, errors, summary }: Report): string {
  const count = (number: number, one: string, many = one): string[] =>
    number === 0 ? [] : [`${number} ${number === 1 ? one : many}`];
  const standings = results.map(standingOf);
  const parts = [
    ...count(errors.length, "error", "errors"),
    ...STANDINGS.flatMap((word) => count(standings.filter((it) => it === word).length, word)),
    ...count(summary.excused, "finding excused", "findings excused"),
    ...count(summary.objects - summary.judged, "outside this policy"),
    ...count(summary.skipped, "without apiVersion and kind"),
  ];
  return parts.join(", ") || "Paste a manifest, or load the example";
}

/** How the stored object would differ from the manifest. */
function difference({ before, after }: Mutation): HTMLElement {
  const text = (object: Json): string => `${toYaml(withSortedKeys(object))}\n`;
  const { hunks } = structuredPatch("", "", before === null ? "" : text(before), text(after));
  const lines = hunks.flatMap((hunk) => [...(hunk.newStart > 1 ? [" ..."] : []), ...hunk.lines]);
  const rows = lines.map((line) => {
    const tag = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
    return element(tag, "", `${line[0]} ${line.slice(1)}\n`);
  });
  const shown = element("pre", "");
  for (const row of rows) shown.append(row);
  return shown;
}
