// The page shows what `picket check` prints.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { paste } from "../tools/browser.ts";
import { REPOSITORY } from "../tools/paths.ts";
import { toYaml } from "../web/yaml-text.ts";
import { choose, exampleFile, file, open, picketCheck, summary } from "./support.ts";

const EXAMPLES = {
  "pod-security": "1 denied, 1 finding excused",
  "helmchart-block": "2 denied, 1 allowed",
  "singleton-name": "1 denied, 1 allowed",
  "delete-guard": "2 denied, 1 allowed",
  "ca-hint": "2 changed",
};

function recordedObjects() {
  const folder = join(REPOSITORY, "test_data");
  const names = readdirSync(folder).filter((name) => name.endsWith(".json"));
  const objects = names.map((name) => {
    const { request } = JSON.parse(readFileSync(join(folder, name), "utf8"));
    return toYaml(request.object ?? request.oldObject);
  });
  return objects.join("\n---\n");
}

async function assertAgrees(page: Page, manifests: string, ...flags: string[]) {
  const more = page.getByRole("button", { name: "Show more" });
  while (await more.count()) await more.click();
  const shown = await page.locator("article").evaluateAll((cards) =>
    cards.map((card) => ({
      object: card.querySelector("h3")?.textContent,
      allowed: card.querySelector(".standing")?.textContent !== "denied",
      message: card.querySelector(".message")?.textContent ?? "",
      findings: [...card.querySelectorAll(".finding")].map((row) =>
        [".control", ".place", ".remedy"].map((part) => row.querySelector(part)?.textContent),
      ),
    })),
  );
  const printed = picketCheck(manifests, ...flags).results.map((result) => ({
    object: `${result.kind} ${[result.namespace, result.name].filter(Boolean).join("/")}`,
    allowed: result.allowed,
    message: result.message,
    findings: result.findings.map((it) => [it.control, `line ${it.line}`, it.remedy]),
  }));
  const sorted = (verdicts: object[]) => verdicts.map((it) => JSON.stringify(it)).sort();
  assert.ok(printed.length > 0);
  assert.deepEqual(sorted(shown), sorted(printed));
}

test("each policy agrees with the command, on its example and on recorded objects", async (t) => {
  const page = await open(t);
  const flags = async (policy: string) => [
    `--module=${policy}`,
    `--settings=${file("settings.yaml", exampleFile(policy, "settings"))}`,
    `--operation=${await page.locator("#operation").inputValue()}`,
  ];
  assert.deepEqual(await page.locator("#policy option").allTextContents(), Object.keys(EXAMPLES));
  for (const [policy, expected] of Object.entries(EXAMPLES)) {
    await choose(page, "policy", policy);
    assert.equal(await summary(page), expected);
    await assertAgrees(page, exampleFile(policy, "manifests"), ...(await flags(policy)));
  }

  // As Windows saves it.
  const recorded = `\ufeff${recordedObjects().replaceAll("\n", "\r\n")}`;
  await paste(page, "Manifests", recorded);
  for (const policy of Object.keys(EXAMPLES).reverse()) {
    await choose(page, "policy", policy);
    await assertAgrees(page, recorded, ...(await flags(policy)));
  }
  await choose(page, "level", "baseline");
  await choose(page, "version", "v1.22");
  const profile = ["--level=baseline", "--version=v1.22"];
  await assertAgrees(page, recorded, ...(await flags("pod-security")), ...profile);
});

test("a mutation is shown as a difference", async (t) => {
  const page = await open(t);
  await choose(page, "policy", "ca-hint");
  const added = (await page.locator("ins").allTextContents()).join("");
  assert.match(added, /^\+ +picket\/ca-hint: add-mgmt-ca-cm$/m);
  assert.match(added, /^\+ +valuesFrom:\n\+ +- kind: ConfigMap$/m);
  assert.equal(await page.locator("del").count(), 0);
});

test("the namespace, the user and the groups count", async (t) => {
  const page = await open(t);
  await choose(page, "policy", "delete-guard");
  await paste(page, "Manifests", "{apiVersion: v1, kind: Secret, metadata: {name: key}}");
  const rule = `{group: "", kind: Secret, namespaces: [vault], allowUsers: [ops], allowGroups: [sre]}`;
  await paste(page, "Settings", `rules: [${rule}]`);
  assert.equal(await summary(page), "1 allowed");
  await page.getByText("Namespace and user").click();
  for (const [field, value, expected] of [
    ["namespace", "vault", "1 denied"],
    ["user", "ops", "1 allowed"],
    ["user", "dev", "1 denied"],
    ["groups", "qa, sre", "1 allowed"],
  ] as const) {
    await page.locator(`#${field}`).fill(value);
    assert.equal(await summary(page), expected, `${field}: ${value}`);
  }
});
