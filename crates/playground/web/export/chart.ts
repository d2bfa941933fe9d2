// The chart's own values, and settings as the chart takes them.

import valuesText from "../../../../charts/picket/values.yaml";
import { type Json, type JsonObject, type Policy, readMap } from "../engine.ts";
import { indent, isSame, toYaml } from "../yaml-text.ts";

export interface Deployment {
  policy: Policy;
  /** Valid settings, as the user wrote them. */
  settings: string;
  mode: string;
  /** Empty if it is not known yet. */
  registry: string;
}

interface ChartDefaults {
  policyServer: string;
  timeoutSeconds: number;
  podSecurity: { systemNamespaces: string[] };
}

export function chartDefaults(): ChartDefaults & Record<string, { settings: JsonObject }> {
  return readMap(valuesText) as ReturnType<typeof chartDefaults>;
}

/** The settings laid over the chart's, as Helm does it. */
export function effectiveSettings({ policy, settings }: Deployment): JsonObject {
  const given = Object.entries(readMap(settings) ?? {}).filter(([, value]) => value !== null);
  const merged = { ...chartDefaults()[valuesKey(policy)]?.settings, ...Object.fromEntries(given) };
  for (const key of ["rules", "workloads"]) {
    const entries = (merged[key] ?? []) as JsonObject[];
    const index = entries.findIndex((entry) => !entry.resource);
    if (index >= 0) {
      const reason = "A webhook is registered by the kind's plural, such as deployments.";
      throw new Error(`Add "resource" to ${key}[${index}] in the settings. ${reason}`);
    }
  }
  return merged;
}

export function chartValues(deployment: Deployment): string {
  const { policy, settings, mode, registry } = deployment;
  effectiveSettings(deployment);
  const values = (inner: Json): JsonObject => ({
    ...(registry && { registry }),
    [valuesKey(policy)]: { enabled: true, mode, settings: inner },
  });
  const plain = values(readMap(settings) ?? {});
  // The user's text keeps its comments, but with a document marker it cannot nest.
  const lines = settings.replace(/^\ufeff/, "").replace(/^---\n/m, "");
  const nested = `${toYaml(values({})).replace(/ \{\}$/, "")}\n${indent(lines, 4)}`;
  return (isSame(readMap(nested), plain) ? nested : toYaml(plain)).replace(/\n?$/, "\n");
}

function valuesKey(policy: Policy): string {
  return policy.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
}
