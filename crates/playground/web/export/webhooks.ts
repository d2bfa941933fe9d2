// Which requests each policy is sent. tests/export.test.ts holds this equal to the chart.

import type { JsonObject, Policy } from "../engine.ts";
import type { Patterns, Requirement, Selector } from "./cel.ts";
import * as cel from "./cel.ts";
import { chartDefaults } from "./chart.ts";

type Rule = Record<"apiGroups" | "apiVersions" | "resources" | "operations", string[]>;

export interface Webhook {
  /** Tells a module's two policies apart. */
  suffix?: string;
  rules: Rule[];
  namespaces?: Requirement[];
  /** CEL by name. The policy is called when all of them hold. */
  conditions: Record<string, string | undefined>;
  /** Only where they differ from the user's. */
  settings?: JsonObject;
  isMutating?: boolean;
  isAudited?: boolean;
  failsOpen?: boolean;
  category: string;
  severity: string;
}

type Kind = { group: string; kind: string; resource: string };

type PodSecurity = {
  level?: string;
  controllers?: string;
  exempt?: Partial<Record<"namespaces" | "users" | "groups" | "runtimeClasses", string[] | null>>;
  workloads?: Kind[];
};

type Guarded = Kind &
  Record<"names" | "namespaces" | "allowUsers" | "allowGroups", Patterns> & {
    selector?: Selector;
    unlockAnnotation?: string | null;
  };

const WRITES = ["CREATE", "UPDATE"];
const LIFECYCLE = { category: "Cluster lifecycle", severity: "high" };

const BUILDERS: Record<Policy, (settings: never) => Webhook[]> = {
  "pod-security": podSecurity,
  "helmchart-block": helmchartBlock,
  "singleton-name": singletonName,
  "delete-guard": deleteGuard,
  "ca-hint": caHint,
};

/** The module must have accepted the settings, which is what vouches for their types. */
export function webhooks(policy: Policy, settings: JsonObject): Webhook[] {
  return BUILDERS[policy](settings as never);
}

function rule(group: string, resources: string[], operations: string[], version = "v1"): Rule {
  return { apiGroups: [group], apiVersions: [version], resources, operations };
}

/** Adds the kind's usual plural: a mistyped one would guard nothing, and a spare one is harmless. */
function resourcesOf({ kind, resource }: Kind): string[] {
  if (cel.isGlob(kind + resource)) return [resource];
  const stem = kind.toLowerCase().replace(/([sxz]|[cs]h)$/, "$1e");
  return [...new Set([resource, `${stem.replace(/([^aeiou])y$/, "$1ie")}s`])];
}

function rulesFor(kinds: Kind[], operations: string[]): Rule[] {
  const rules = kinds.map((it) =>
    rule(cel.isGlob(it.group) ? "*" : it.group, resourcesOf(it), operations, "*"),
  );
  return [...new Map(rules.map((it) => [JSON.stringify(it), it])).values()];
}

function podSecurity(settings: PodSecurity): Webhook[] {
  const { users, groups, runtimeClasses, namespaces } = settings.exempt ?? {};
  const system = chartDefaults().podSecurity.systemNamespaces;
  const exempt = [...new Set([...system, ...(namespaces ?? [])])];
  const rules = [rule("", ["pods"], WRITES), rule("", ["pods/ephemeralcontainers"], ["UPDATE"])];
  if (settings.controllers !== "ignore") {
    rules.push(
      rule("", ["podtemplates", "replicationcontrollers"], WRITES),
      rule("apps", ["daemonsets", "deployments", "replicasets", "statefulsets"], WRITES),
      rule("batch", ["cronjobs", "jobs"], WRITES),
      ...rulesFor(settings.workloads ?? [], WRITES),
    );
  }
  const isPod = `request.kind.group == "" && request.kind.kind == "Pod"`;
  const hasOne = (field: string, patterns: string[]): string =>
    `has(${field}) && ${cel.matches(field, patterns)}`;
  const conditions = {
    "not-only-pod-metadata": `!(${isPod} && request.operation == "UPDATE" && object.spec == oldObject.spec)`,
    "namespace-not-exempt": cel.when(
      exempt.filter(cel.isGlob),
      (globs) => `!(${hasOne("request.namespace", globs)})`,
    )[0],
    "requester-not-exempt": unlessRequester(users, groups)[0],
    "runtime-class-not-exempt": cel.when(
      runtimeClasses,
      (classes) => `!(${isPod} && ${hasOne("object.spec.runtimeClassName", classes)})`,
    )[0],
  };
  const values = exempt.filter((name) => !cel.isGlob(name));
  const isOff = settings.level === "privileged";
  return [
    {
      rules,
      namespaces: [{ key: "kubernetes.io/metadata.name", operator: "NotIn", values }],
      conditions: isOff ? { "privileged-allows-everything": "false" } : conditions,
      // The audit scanner ignores match conditions, so the module needs the list too.
      settings: { ...settings, exempt: { ...settings.exempt, namespaces: exempt } },
      isAudited: true,
      category: "Pod Security",
      severity: "high",
    },
  ];
}

function unlessRequester(users: Patterns, groups: Patterns): string[] {
  return users?.length || groups?.length ? [`!${cel.isRequester(users, groups)}`] : [];
}

function helmchartBlock(settings: { names: string[]; blockUninstallJobs?: boolean }): Webhook[] {
  const targets = [
    { group: "helm.cattle.io", kind: "HelmChart", resource: "helmcharts", prefix: "" },
  ];
  if (settings.blockUninstallJobs !== false) {
    targets.push({ group: "batch", kind: "Job", resource: "jobs", prefix: "helm-delete-" });
  }
  const blocked = targets.map((target) => {
    const names = settings.names.map((name) => target.prefix + name);
    return cel.all([cel.isKind(target), cel.matches(cel.nameOf("object"), names)]);
  });
  const rules = targets.map(({ group, resource }) => rule(group, [resource], ["CREATE"]));
  return [{ rules, conditions: { "blocked-name": blocked.join(" || ") }, ...LIFECYCLE }];
}

function singletonName(settings: {
  rules: (Kind & { name: string; namespace?: string; auditVersion?: string })[];
}): Webhook[] {
  const misnamed = settings.rules.map((it) => {
    const wrong = [
      `${cel.nameOf("object")} != ${cel.literal(it.name)}`,
      ...cel.when(it.namespace, (only) => `${cel.namespaceOf("object")} != ${cel.literal(only)}`),
    ];
    return cel.all([cel.isKind(it), cel.any(wrong)]);
  });
  // Only the chart's default rule has an auditVersion: the module refuses that key.
  const audited = settings.rules.flatMap(({ group, resource, auditVersion }) =>
    auditVersion ? [rule(group, [resource], ["CREATE"], auditVersion)] : [],
  );
  return [
    {
      rules: [...rulesFor(settings.rules, WRITES), ...audited],
      conditions: {
        misnamed: misnamed.join(" || "),
        "not-being-deleted": `!(request.operation == "UPDATE" && has(oldObject.metadata.deletionTimestamp))`,
      },
      settings: { rules: settings.rules.map(({ auditVersion: _, ...rest }) => rest) },
      isAudited: true,
      category: "Resource validation",
      severity: "medium",
    },
  ];
}

function deleteGuard({ rules }: { rules: Guarded[] }): Webhook[] {
  const annotations = "oldObject.metadata.annotations";
  const guarded = rules.map((it) =>
    cel.all([
      cel.isKind(it),
      ...cel.when(it.names, (names) => cel.matches(cel.nameOf("oldObject"), names)),
      ...cel.when(it.namespaces, (names) => cel.matches(cel.namespaceOf("oldObject"), names)),
      ...cel.when(it.selector, (selector) => cel.isSelected("oldObject", selector)),
      ...cel.when(it.unlockAnnotation, (key) => `!${cel.hasEntry(annotations, key, ["true"])}`),
      ...unlessRequester(it.allowUsers, it.allowGroups),
    ]),
  );
  const conditions = { guarded: guarded.join(" || ") };
  return [{ rules: rulesFor(rules, ["DELETE"]), conditions, ...LIFECYCLE }];
}

function caHint(settings: { namespaceSelector?: Selector; helmReleases?: string[] }): Webhook[] {
  const selector = settings.namespaceSelector ?? {
    matchExpressions: [{ key: "sylva-project.org/workload-cluster", operator: "Exists" }],
  };
  const shared = { ...LIFECYCLE, severity: "low", isMutating: true };
  const isHinted = cel.hasEntry("object.metadata.labels", "picket/ca-hint");
  const ofNamespaces = {
    suffix: "namespaces",
    rules: [rule("", ["namespaces"], WRITES)],
    conditions: { "selected-or-hinted": `${cel.isSelected("object", selector)} || ${isHinted}` },
    failsOpen: true,
    ...shared,
  };
  if (!settings.helmReleases?.length) return [ofNamespaces];
  const ofReleases = {
    suffix: "helmreleases",
    rules: rulesFor(
      [{ group: "helm.toolkit.fluxcd.io", kind: "HelmRelease", resource: "helmreleases" }],
      WRITES,
    ),
    namespaces: cel.requirements(selector),
    conditions: {
      named: cel.matches(cel.nameOf("object"), settings.helmReleases),
      "not-being-deleted": "!has(object.metadata.deletionTimestamp)",
    },
    ...shared,
  };
  return [ofNamespaces, ofReleases];
}
