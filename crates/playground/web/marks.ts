// What a report marks in each editor.

import type { Mark } from "./editor.ts";
import type { Pane, Remark, ReportView, VerdictView } from "./engine.ts";

export function marksIn(pane: Pane, { remarks, results }: ReportView): Mark[] {
  const verdicts = pane === "manifests" ? results.flatMap(marksOfVerdict) : [];
  return [...remarks.filter((it) => it.pane === pane).flatMap(marksOfRemark), ...verdicts];
}

function marksOfRemark({ kind, position, message }: Remark): Mark[] {
  const severity = kind === "error" ? "error" : "info";
  const label = kind === "notJudged" ? "Not judged: " : "";
  return position ? [{ start: position, severity, message: label + message }] : [];
}

function marksOfVerdict({ standing, findings, location, messages, remarks }: VerdictView): Mark[] {
  const severity = standing === "denied" ? "error" : standing === "warned" ? "warning" : "info";
  const mark = (at: typeof location, message: string): Mark => ({ ...at, severity, message });
  if (findings.length > 0)
    return findings.map((it) => mark(it.location, `${it.control}: ${it.remedy}`));
  return standing === "allowed" ? [] : [...messages, ...remarks].map((it) => mark(location, it));
}
