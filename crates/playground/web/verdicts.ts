// Shows a report: its summary, and its cards in the order of their urgency.

import { type Actions, remarkCard, STANDINGS, verdictCard } from "./cards.ts";
import { button, byId, counted, element } from "./dom.ts";
import type { Remark, ReportView } from "./engine.ts";

/** Rows are drawn this many at a time, so that a long report does not slow typing. */
const PAGE_ROWS = 60;

const list = byId("verdicts");
let rows = PAGE_ROWS;

/** What was not read comes first, then denials. */
export function showReport(report: ReportView, actions: Actions): void {
  const { results } = report;
  let room = rows;
  const take = <Item>(items: Item[]): Item[] => {
    const taken = items.slice(0, Math.max(room, 0));
    room -= items.length;
    return taken;
  };
  const remarks = (...kinds: Remark["kind"][]): HTMLElement[] =>
    take(report.remarks.filter((it) => kinds.includes(it.kind))).map((it) =>
      remarkCard(it, actions),
    );
  const errors = report.remarks.filter((it) => it.kind === "error");
  const summary = [counted(errors.length, "error", "errors")];
  const cards = remarks("error", "notJudged");
  if (results.length > 0 && results.every((it) => it.standing === "outside")) {
    cards.push(element("p", "muted", "This policy is for other kinds, or another operation."));
  }
  for (const [standing, words] of Object.entries(STANDINGS)) {
    const alike = results.filter((it) => it.standing === standing);
    summary.push(counted(alike.length, words));
    for (const verdict of alike) {
      const [fits, findings] = [take([verdict]).length > 0, take(verdict.findings)];
      if (fits) cards.push(verdictCard(verdict, findings, actions));
    }
  }
  cards.push(...remarks("assumed", "other"));
  const showMore = (): void => {
    rows += 5 * PAGE_ROWS;
    showReport(report, actions);
  };
  if (room < 0) cards.push(button("", "Show more", showMore));
  const excused = results.reduce((sum, verdict) => sum + verdict.excused, 0);
  summary.push(counted(excused, "finding excused", "findings excused"));
  summary.push(counted(report.skipped, "not for a cluster"));
  replace(summary.filter(Boolean).join(", ") || "Paste a manifest, or load the example", cards);
}

/** In place of a report, so that no older verdict is taken for the present one. */
export function showFailure(message: string): void {
  replace("Not checked", [element("p", "error", message)]);
}

/**
 * If the focus was in the list, it goes to the button that takes the old one's place. A fix that
 * depends on the image never gets it, so that one more Enter cannot make such a fix.
 */
function replace(summary: string, cards: HTMLElement[]): void {
  const focused = document.activeElement;
  const hadFocus = focused !== list && list.contains(focused);
  const alike = [".fix", ".except"].find((it) => focused?.matches(it)) ?? "button:not(.image-fix)";
  const buttons = (): HTMLElement[] => [...list.querySelectorAll<HTMLElement>(alike)];
  const index = buttons().indexOf(focused as HTMLElement);
  // An unchanged summary is not read out again.
  if (byId("summary").textContent !== summary) byId("summary").textContent = summary;
  list.replaceChildren(...cards);
  if (hadFocus) (buttons()[Math.min(index, buttons().length - 1)] ?? list).focus();
}
