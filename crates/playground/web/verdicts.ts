// Shows a report: its summary, and its cards in the order of their urgency.

import { type Actions, remarkCard, verdictCard } from "./cards.ts";
import { button, byId, element } from "./dom.ts";
import { type Remark, type Report, STANDINGS } from "./engine.ts";

/** Rows are drawn this many at a time, so that a long report does not slow typing. */
const PAGE_ROWS = 60;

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

  /** In place of a report, so that no older verdict is taken for the present one. */
  showFailure(message: string): void {
    this.#replace("Not checked", [element("p", "error", message)]);
  }

  /** What was not read or not judged comes first, then denials. */
  #draw(report: Report): void {
    const { errors, notes, results } = report;
    let room = this.#rows;
    const take = <Item>(items: Item[]): Item[] => {
      const taken = items.slice(0, Math.max(room, 0));
      room -= items.length;
      return taken;
    };
    const remarks = (all: Remark[]): HTMLElement[] =>
      take(all).map((remark) => remarkCard(remark, this.#actions));
    const cards = remarks([...errors, ...notes.filter(({ kind }) => kind === "notJudged")]);
    for (const verdict of STANDINGS.flatMap((it) => results.filter((v) => v.standing === it))) {
      const fits = take([verdict]).length > 0;
      const findings = take(verdict.findings);
      if (fits) cards.push(verdictCard(verdict, findings, this.#actions));
    }
    cards.push(...remarks(notes.filter(({ kind }) => kind !== "notJudged")));
    if (room < 0) cards.push(button("", "Show more", () => this.#showMore(report)));
    this.#replace(summaryOf(report), cards);
  }

  #showMore(report: Report): void {
    this.#rows += 5 * PAGE_ROWS;
    this.#draw(report);
  }

  /** If the focus was in the list, it goes to the button that takes the old one's place. */
  #replace(summary: string, cards: HTMLElement[]): void {
    const focused = document.activeElement;
    const alike = [".fix", ".except"].find((kind) => focused?.matches(kind)) ?? "button";
    const buttons = (): HTMLElement[] => [...this.#list.querySelectorAll<HTMLElement>(alike)];
    const index = this.#list.contains(focused) ? buttons().indexOf(focused as HTMLElement) : -1;
    // An unchanged summary is not read out again.
    if (this.#summary.textContent !== summary) this.#summary.textContent = summary;
    this.#list.replaceChildren(...cards);
    if (index >= 0) (buttons()[index] ?? buttons().at(-1) ?? this.#list).focus();
  }
}

function summaryOf({ results, errors, counts }: Report): string {
  const count = (number: number, one: string, many = one): string[] =>
    number === 0 ? [] : [`${number} ${number === 1 ? one : many}`];
  const parts = [
    ...count(errors.length, "error", "errors"),
    ...count(counts.denied, "denied"),
    ...STANDINGS.filter((word) => word !== "denied").flatMap((word) =>
      count(results.filter((it) => it.standing === word).length, word),
    ),
    ...count(counts.excused, "finding excused", "findings excused"),
    ...count(counts.notJudged, "not judged"),
    ...count(counts.outside, "outside this policy"),
    ...count(counts.skipped, "not for a cluster"),
  ];
  return parts.join(", ") || "Paste a manifest, or load the example";
}
