// What is copied out: Helm must take the values, and make the same policies of them.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { parse, parseAllDocuments, stringify } from "yaml";
import { paste } from "../tools/browser.ts";
import { REPOSITORY } from "../tools/paths.ts";
import {
  choose,
  click,
  clipboard,
  copied,
  exampleFile,
  file,
  open,
  picketCheck,
  run,
  summary,
} from "./support.ts";

const CHART = join(REPOSITORY, "charts/picket");
const SELECTOR = `
  matchLabels: {tier: gold, "on": "yes"}
  matchExpressions:
    - {key: zone, operator: NotIn, values: [a, "1"]}
    - {key: old, operator: DoesNotExist, values: []}`;

/** Between them, they take every branch of the chart's templates. */
const SETTINGS: Record<string, string[]> = {
  "pod-security": [
    "level: privileged\nexempt:\nexceptions:\n",
    '--- # JSON\n{"controllers": "ignore", "exempt": {"groups": ["a"], "users": null}}\n...\n',
    `---
exempt:
  namespaces: [kube-system, team-*, ci]
  users: &people ['o"ps\\<&>', "system:serviceaccount:c?:*", 'a.b+(c)|[d]{e}^$*']
  groups: *people
  runtimeClasses: [kata, gvisor-*]
workloads:
  - {group: argoproj.io, kind: Rollout, resource: rollouts, templates: [spec.template]}
  - {group: argoproj.io, kind: Rollout, resource: rollouts, templates: [spec.other]}
exceptions:
  - {control: seccompProfile, values: [null]}
  - control: hostPorts
    values: [80, "44?"]
    reason: |
      two
      lines: {{ and braces }}`,
  ],
  "pod-defaults": ["level: baseline\nexempt: {namespaces: [team-*], users: [ops]}"],
  "helmchart-block": ["names: [rke2-*, cilium]\nblockUninstallJobs: no\nmessage: 'No: {name}'"],
  "singleton-name": [
    `rules:
- {group: "*.example.com", kind: Conf*, resource: "*", name: main, namespace: ops}
- {group: example.org, kind: Proxy, resource: proxys, name: main}
- {group: "", kind: ConfigMap, resource: configmaps, name: "1"}`,
  ],
  "delete-guard": [
    `rules:
- group: ""
  kind: Secret
  resource: secrets
  namespaces: [vault, team-*]
  allowUsers: [ops]
  allowGroups: [sre-*]
  selector:${SELECTOR.replaceAll("\n", "\n  ")}`,
  ],
  "ca-hint": [`helmReleases: [a, b-*]\nnamespaceSelector:${SELECTOR}`],
};

function examplesOf(policy: string) {
  const folder = join(REPOSITORY, "policies", policy);
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const examples = paths.filter((path) => /^examples.*\.yaml$/.test(path));
  return examples.map((path) => readFileSync(join(folder, path), "utf8"));
}

function policiesIn(text: string, module: string) {
  // To the modules, a null setting is one that is not given.
  const reviver = (key: unknown, value: unknown) =>
    value === null && /^[a-z]/.test(String(key)) ? undefined : value;
  const objects = parseAllDocuments(text, { version: "1.1" }).map((it) => it.toJS({ reviver }));
  const own = objects.filter((object) => object?.spec.module?.includes(`/${module}:`));
  return own.map(({ metadata, ...rest }) => ({ ...rest, annotations: metadata.annotations }));
}

async function exported(page: Page, button: string, mode: string) {
  const text = await copied(page, button, mode);
  assert.equal(await page.locator("#copy-text").inputValue(), text);
  await page.keyboard.press("Escape");
  return text;
}

function helmTemplate(values: string) {
  const helm = run("helm", "template", CHART, "--values", file("values.yaml", values));
  assert.equal(helm.status, 0, helm.stderr);
  return helm.stdout;
}

for (const [policy, own] of Object.entries(SETTINGS)) {
  test(`${policy} is copied as the chart would install it`, async (t) => {
    const page = await open(t);
    await choose(page, "policy", policy);
    const cases = [exampleFile(policy, "settings"), "# Defaults", ...own, ...examplesOf(policy)];
    for (const [index, settings] of cases.entries()) {
      const mode = index % 2 === 0 ? "protect" : "monitor";
      await paste(page, "Settings", settings);
      const rendered = helmTemplate(await exported(page, "Copy chart values", mode));
      const policies = await exported(page, "Copy ClusterAdmissionPolicy", mode);
      assert.ok(policiesIn(policies, policy).length > 0);
      assert.deepEqual(policiesIn(policies, policy), policiesIn(rendered, policy));

      const flags = ["--policies", file("policies.yaml", policies)];
      flags.push(`--operation=${await page.locator("#operation").inputValue()}`);
      const { errors, results } = picketCheck(exampleFile(policy, "manifests"), ...flags);
      assert.deepEqual(errors, []);
      if (index === 0) {
        const denied = results.filter((result) => !result.allowed).map((it) => it.message);
        const shown = await page.locator(".denied .message").allTextContents();
        assert.deepEqual(denied, shown);
      }
    }
  });
}

test("by default a copy only warns, spares system namespaces and keeps comments", async (t) => {
  const page = await open(t);
  const values = await copied(page, "Copy chart values");
  assert.match(values, /^podSecurity:\n.*\n {2}mode: monitor\n[\s\S]* # The mesh redirects/m);
  assert.match(helmTemplate(values), /NET_ADMIN/);
  await page.locator("#mode").selectOption("protect");
  await click(page, "Copy");
  await page.getByText("Copied.").waitFor();
  assert.match(await clipboard(page), /mode: protect/);
  await click(page, "Close");

  const policies = file("policies.yaml", await copied(page, "Copy ClusterAdmissionPolicy"));
  const manifests = exampleFile("pod-security", "manifests");
  const [warned] = picketCheck(manifests, "--policies", policies).results;
  assert.equal(warned?.allowed, true);
  assert.match(warned.message, /NET_RAW/);
  const system = manifests.replace("namespace: shop", "namespace: kube-system");
  assert.deepEqual(picketCheck(system, "--policies", policies, "--protect").results, []);
});

test("a copy keeps compliant pods in the API server, and reserves system namespaces", async (t) => {
  const page = await open(t);
  await paste(page, "Settings", "\ufeff# first\n---\nlevel: baseline # second\n");
  const values = await exported(page, "Copy chart values", "protect");
  assert.match(values, /# first\n +level: baseline # second/);
  const [own, charts] = [
    await exported(page, "Copy ClusterAdmissionPolicy", "protect"),
    helmTemplate(values),
  ].map((text) => parseAllDocuments(text).map((it) => it.toJS()));
  const [policy, reservation, binding] = own ?? [];
  const conditions = policy.spec.matchConditions.map((it: { name: string }) => it.name);
  assert.ok(conditions.includes("not-plainly-compliant"));
  assert.match(reservation.spec.matchConditions[0].expression, /"calico-system"/);
  assert.deepEqual(reservation.spec, charts?.find((it) => it?.kind === reservation.kind).spec);
  const policyName = reservation.metadata.name;
  assert.deepEqual(binding.spec, { policyName, validationActions: ["Deny"] });
});

test("a copied policy has its exception sets packed, as the chart sends them", async (t) => {
  const page = await open(t);
  await click(page, "Add all exceptions");
  const rendered = helmTemplate(await exported(page, "Copy chart values", "protect"));
  const policies = await exported(page, "Copy ClusterAdmissionPolicy", "protect");
  const [own] = policiesIn(policies, "pod-security");
  assert.match(own.spec.settings.exceptionSets, /^sets:\n {2}'shop-deployment-storefront': /m);
  assert.deepEqual([own], policiesIn(rendered, "pod-security"));
  const flags = ["--policies", file("policies.yaml", policies)];
  const { results } = picketCheck(exampleFile("pod-security", "manifests"), ...flags);
  assert.equal(results[0]?.allowed, true);
});

test("settings that the chart would refuse are not copied", async (t) => {
  const page = await open(t);
  await copied(page, "Copy chart values");
  await click(page, "Close");
  const webhook = "kind: ValidatingWebhookConfiguration, resource: validatingwebhookconfigurations";
  const never = `group: admissionregistration.k8s.io, ${webhook}`;
  for (const [policy, rule, reason, verdicts] of [
    [
      "singleton-name",
      "group: example.com, kind: Proxy, name: main",
      /rules\[0\].resource: is missing/,
      /outside/,
    ],
    ["singleton-name", `${never}, name: main`, /rules\[0\].group: .*never/, /^1 error$/],
    ["delete-guard", `${never}, names: [mesh]`, /rules\[0\].group: .*never/, /^1 error$/],
  ] as const) {
    await choose(page, "policy", policy);
    await paste(page, "Settings", `rules:\n  - {${rule}}`);
    assert.match((await summary(page)) ?? "", verdicts);
    assert.match(await page.locator("#verdicts > *").last().innerText(), reason);
    assert.match(await page.locator("#verdicts > *").last().innerText(), /^settings, line 2 /);
    for (const button of ["Copy chart values", "Copy ClusterAdmissionPolicy"]) {
      await click(page, button);
      assert.match(await page.locator("dialog .error").innerText(), reason);
      assert.ok(await page.locator("#copy-text").isHidden());
      await click(page, "Close");
    }
  }

  const { singletonName } = parse(
    readFileSync(join(REPOSITORY, "charts/picket/values.yaml"), "utf8"),
  );
  await choose(page, "policy", "singleton-name");
  await paste(page, "Settings", stringify(singletonName.settings));
  assert.equal(await summary(page), "1 denied, 1 allowed", "the chart's own settings are taken");
});

test("the dialog wants a registry that can work, and copies only on a press", async (t) => {
  const page = await open(t);
  await page.evaluate(() => navigator.clipboard.writeText("untouched"));
  await choose(page, "policy", "delete-guard");
  await click(page, "Copy chart values");
  const registry = page.locator("#registry");
  for (const [text, problem] of [
    ["", /^Enter the registry/],
    ["https://ghcr.io/acme/picket", /registry's host/],
    ["ghcr.io/acme/picket:v1", /no tag/],
  ] as const) {
    // The field has the focus, so that the answer can be typed at once.
    await page.keyboard.press("ControlOrMeta+a");
    await page.keyboard.insertText(text);
    await page.keyboard.press("Enter");
    await click(page, "Copy");
    assert.match(await page.locator("#registry-problem").innerText(), problem);
    assert.equal(await registry.getAttribute("aria-invalid"), "true");
    assert.equal(await page.locator("#copy-status").innerText(), "Not copied yet.");
    assert.equal(await clipboard(page), "untouched");
  }

  const assertCopiedOnPress = async (mode: string) => {
    const text = await page.locator("#copy-text").inputValue();
    assert.match(text, new RegExp(`^# Merge these.*ghcr.io/acme/picket\\n.*mode: ${mode}`, "s"));
    assert.equal(await page.locator("#copy-status").innerText(), "Not copied yet.");
    assert.equal(await clipboard(page), "untouched");
    await registry.press("Enter");
    await page.getByText("Copied.", { exact: true }).waitFor();
    assert.equal(await clipboard(page), text);
    await page.evaluate(() => navigator.clipboard.writeText("untouched"));
  };
  await registry.clear();
  await page.keyboard.type("ghcr.io/acme/picket");
  await assertCopiedOnPress("monitor");
  assert.match(await page.locator("#copy-hint").innerText(), /^Merge these .* would reset/);
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("ArrowDown");
  await assertCopiedOnPress("protect");
  await page.keyboard.press("Escape");
  await click(page, "Copy chart values");
  await assertCopiedOnPress("protect");
  await click(page, "Close");

  await choose(page, "policy", "pod-security");
  await click(page, "Copy chart values");
  await assertCopiedOnPress("monitor");
});

test("the dialog takes exactly the registries that Helm takes, and reads them alike", async (t) => {
  const page = await open(t);
  await click(page, "Copy ClusterAdmissionPolicy");
  const registries = `localhost GHCR.io/a_b registry://a.io:5000/b/ oci://a.io a.io/b- a.io:99999
    [::1]:5000/a my_host/a a.io/b// a.io:+1 a.io/B a.io/b:v1 https://a.io oci://oci://a.io`;
  for (const registry of registries.split(/\s+/)) {
    await page.locator("#registry").fill(registry);
    const helm = run(
      "helm",
      "template",
      CHART,
      "--values",
      file("values.yaml", stringify({ registry })),
    );
    const module = /module: "?([^"\n]*)/.exec(await page.locator("#copy-text").inputValue())?.[1];
    assert.equal(module !== undefined, helm.status === 0, registry);
    assert.ok(module ? helm.stdout.includes(module) : /registry/.test(helm.stderr), registry);
  }
});

test("pod-security and pod-defaults share their settings, as in the chart", async (t) => {
  const page = await open(t);
  await choose(page, "level", "baseline");
  const first = parse(await exported(page, "Copy chart values", "protect"));
  await choose(page, "policy", "pod-defaults");
  const second = parse(await exported(page, "Copy chart values", "protect"));
  assert.equal(second.podSecurity.settings.level, "baseline");
  assert.deepEqual(second.podSecurity.settings, first.podSecurity.settings);

  await paste(page, "Settings", "podDefaults: true");
  await choose(page, "policy", "pod-security");
  const rendered = helmTemplate(await exported(page, "Copy chart values", "protect"));
  const policies = await exported(page, "Copy ClusterAdmissionPolicy", "protect");
  for (const module of ["pod-security", "pod-defaults"]) {
    assert.equal(policiesIn(policies, module).length, 1);
    assert.deepEqual(policiesIn(policies, module), policiesIn(rendered, module));
  }
});
