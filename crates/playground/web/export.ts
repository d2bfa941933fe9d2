// What is copied out: values for the chart, or the policies that it would make of them.

import { type Deployment, type Json, type JsonObject, plan, readMap } from "./engine.ts";
import { indent, isSame, toYaml } from "./yaml-text.ts";

export function admissionPolicies(deployment: Deployment): string {
  return `${plan(deployment).policies.map(toYaml).join("\n---\n")}\n`;
}

export function chartValues(deployment: Deployment): string {
  const { settings, mode, registry } = deployment;
  const { valuesKey } = plan(deployment);
  const values = (inner: Json): JsonObject => ({
    ...(registry && { registry }),
    [valuesKey]: { enabled: true, mode, settings: inner },
  });
  const plain = values(readMap(settings) ?? {});
  // The user's text keeps its comments, but with a document marker it cannot nest.
  const lines = settings.replace(/^\ufeff/, "").replace(/^---\n/m, "");
  const nested = `${toYaml(values({})).replace(/ \{\}$/, "")}\n${indent(lines, 4)}`;
  return (isSame(readMap(nested), plain) ? nested : toYaml(plain)).replace(/\n?$/, "\n");
}
