// What a report marks in each editor.

import type { Mark } from "./editor.ts";
import type { Pane, Remark, Report, Verdict } from "./engine.ts";

export function marksIn(pane: Pane, report: Report): Mark[] {
  const placed = (remarks: Remark[], severity: Mark["severity"]): Mark[] =>
    remarks.flatMap(({ file, position, message }) =>
      file === pane && position ? [{ start: position, severity, message }] : [],
    );
  const verdicts = pane === "manifests" ? report.results.flatMap(marksOf) : [];
  return [...placed(report.errors, "error"), ...placed(report.notes, "info"), ...verdicts];
}

function marksOf({ allowed, findings, location, message }: Verdict): Mark[] {
  const severity = allowed ? "warning" : "error";
  if (findings.length === 0) return message ? [{ ...location, severity, message }] : [];
  return findings.map((it) => ({
    ...it.location,
    severity,
    message: `${it.control}: ${it.remedy}`,
  }));
}
