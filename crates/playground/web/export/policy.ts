// The ClusterAdmissionPolicies that the chart would make of some settings, without Helm's labels.

import { catalog, type JsonObject } from "../engine.ts";
import { toYaml } from "../yaml-text.ts";
import { chartDefaults, type Deployment, effectiveSettings } from "./chart.ts";
import { type Webhook, webhooks } from "./webhooks.ts";

const EXAMPLE_REGISTRY = "registry.example.com/picket";
/** Kubernetes' limit. */
const LONGEST_CONDITION = 100_000;

export function admissionPolicies(deployment: Deployment): string {
  const settings = effectiveSettings(deployment);
  const policies = webhooks(deployment.policy, settings).map((webhook) =>
    admissionPolicy(deployment, { settings, ...webhook }),
  );
  return `${policies.map(toYaml).join("\n---\n")}\n`;
}

function admissionPolicy({ policy, mode, registry }: Deployment, webhook: Webhook): JsonObject {
  const { policyServer, timeoutSeconds } = chartDefaults();
  const prefix = (registry || EXAMPLE_REGISTRY).replace(/^(registry|oci):\/\/|\/$/g, "");
  return {
    apiVersion: "policies.kubewarden.io/v1",
    kind: "ClusterAdmissionPolicy",
    metadata: {
      // Kubewarden refuses to change a policy's mode to monitor, so each mode has its own name.
      name: [policy, webhook.suffix, mode].filter(Boolean).join("-"),
      annotations: {
        "io.kubewarden.policy.category": webhook.category,
        "io.kubewarden.policy.severity": webhook.severity,
      },
    },
    spec: {
      module: `registry://${prefix}/${policy}:v${catalog().release}`,
      policyServer,
      mode,
      failurePolicy: webhook.failsOpen || mode === "monitor" ? "Ignore" : "Fail",
      timeoutSeconds,
      mutating: webhook.isMutating ?? false,
      backgroundAudit: webhook.isAudited ?? false,
      rules: webhook.rules,
      ...(webhook.namespaces?.length && {
        namespaceSelector: { matchExpressions: webhook.namespaces },
      }),
      matchConditions: matchConditions(webhook),
      settings: webhook.settings ?? {},
    },
  };
}

function matchConditions({ conditions }: Webhook): JsonObject[] {
  const names = Object.keys(conditions).sort();
  return names.flatMap((name) => {
    const expression = conditions[name];
    if (expression && expression.length > LONGEST_CONDITION) {
      const advice = "Use patterns in place of long lists.";
      throw new Error(`The match condition "${name}" is too long for Kubernetes. ${advice}`);
    }
    return expression ? [{ name, expression }] : [];
  });
}
