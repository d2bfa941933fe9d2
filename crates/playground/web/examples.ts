// One example for each policy, from the files in examples/.

import type { Scenario } from "./engine.ts";

/** The bundler builds in every file that such a path could name. */
declare function require(path: string): string;

const ARE_FOR_DELETES = ["helmchart-block", "delete-guard"];

export function example(policy: string): Scenario {
  const manifests = require(`./examples/${policy}/manifests.yaml`);
  const settings = require(`./examples/${ownerOfSettings(policy)}/settings.yaml`);
  const operation = ARE_FOR_DELETES.includes(policy) ? "DELETE" : "CREATE";
  return { policy, manifests, settings, operation, namespace: "", user: "", groups: "" };
}

/** pod-defaults reads pod-security's settings, as it does in the chart. */
export function ownerOfSettings(policy: string): string {
  return policy === "pod-defaults" ? "pod-security" : policy;
}
