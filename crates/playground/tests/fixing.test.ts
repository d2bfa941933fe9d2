// The Fix buttons, as a user meets them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { editor, PAGE_URL, paste, settled } from "../tools/browser.ts";
import { click, exampleFile, file, open, picket, pod, shown, summary } from "./support.ts";

const TALL = { viewport: { width: 1280, height: 1400 } };

const PODS = `# Runs as a user of its own.
apiVersion: v1
kind: Pod
metadata: {name: known}
spec:
  securityContext:
    runAsUser: 1000 # from the image
  containers:
  - name: app
    image: 'app:1'
---
apiVersion: v1
kind: Pod
metadata: {name: unknown}
spec:
  hostPID: true
  containers:
    - {name: tool, image: tool}
`;

function choices(page: Page, object: string) {
  const rows = page.locator("article", { hasText: object }).locator(".finding");
  return rows.evaluateAll((all) =>
    all.map((row) => [...row.querySelectorAll(".control, .choices *")].map((it) => it.textContent)),
  );
}

test("a fix comes before an exception, shows its class, and changes only its field", async (t) => {
  const page = await open(t, PAGE_URL, TALL);
  const example = exampleFile("pod-security", "manifests");
  await click(page, "Fix (needs a test) for capabilities in container web");
  const added =
    "            capabilities:\n              add: [NET_BIND_SERVICE]\n              drop: [ALL]\n";
  assert.equal(await shown(page, "Manifests"), example + added);
  assert.equal(await page.locator(".fix:visible").count(), 0);
  await page.keyboard.press("ControlOrMeta+z");
  assert.equal(await shown(page, "Manifests"), example);

  await paste(page, "Settings", "level: restricted");
  await paste(page, "Manifests", PODS);
  assert.deepEqual(await choices(page, "default/known"), [
    ["allowPrivilegeEscalation", "Fix (needs a test)", "Add exception"],
    ["capabilities", "Fix (needs a test)", "Add exception"],
    ["runAsNonRoot", "Fix (safe)", "Add exception"],
    ["seccompProfile", "Fix (needs a test)", "Add exception"],
  ]);
  assert.deepEqual(await choices(page, "default/unknown"), [
    ["hostNamespaces", "Add exception"],
    ["allowPrivilegeEscalation", "Fix (needs a test)", "Add exception"],
    ["capabilities", "Fix (depends on the image)", "Add exception"],
    ["runAsNonRoot", "Fix (depends on the image)", "Add exception"],
    ["seccompProfile", "Fix (needs a test)", "Add exception"],
  ]);
  await page.locator(".finding .fix").first().dblclick();
  assert.equal((await choices(page, "default/known")).length, 3, "a double click fixes one");
});

test("Fix all does what picket fix does, and leaves what depends on the image", async (t) => {
  const page = await open(t, PAGE_URL, TALL);
  await paste(page, "Settings", "level: restricted");
  await paste(page, "Manifests", PODS);
  await click(page, "Fix all");
  assert.equal(await summary(page), "1 denied, 1 allowed");
  const path = file("pods.yaml", PODS);
  picket("fix", path, "--write");
  assert.equal(await shown(page, "Manifests"), readFileSync(path, "utf8"));
  assert.ok(await page.locator("#fix-all").isHidden());
  const outcome = await page.locator("#outcome").innerText();
  assert.match(
    outcome,
    /^Fixed 6 findings. Left 2 whose fix depends on the image and 1 without a fix/,
  );
  assert.match(outcome, /Risk: .*ping.*Risk: .*user namespaces.*Risk: .*setuid/s);

  await click(page, "Fix (depends on the image) for runAsNonRoot in container tool");
  await click(page, "Fix all");
  assert.deepEqual(await choices(page, "default/unknown"), [["hostNamespaces", "Add exception"]]);
  for (const _ of ["all", "one", "all"]) await page.keyboard.press("ControlOrMeta+z");
  assert.equal(await shown(page, "Manifests"), PODS);
  assert.equal(await page.locator("#outcome").innerText(), "");
});

test("a button that is pressed before the verdicts catch up acts on its own finding", async (t) => {
  const page = await open(t, PAGE_URL, TALL);
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 3_600_000);
  await editor(page, "Manifests").press("ControlOrMeta+Home");
  const first = `${pod({})}\n---\n`;
  await page.keyboard.insertText(first);
  await page.locator('#verdicts[aria-busy="true"]').waitFor();
  await page.locator(".finding .fix").press("Enter");
  await page.clock.resume();
  const text = await shown(page, "Manifests");
  assert.ok(text.startsWith(first) && text.endsWith("drop: [ALL]\n"), text);
});

test("a fix that would change another container through an anchor is not offered", async (t) => {
  const page = await open(t, PAGE_URL, TALL);
  const shared = `apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - &first {name: app, image: app}
    - {<<: *first, name: other}
`;
  await paste(page, "Manifests", shared);
  const row = page.locator(".finding", { hasText: "allowPrivilegeEscalation in container app" });
  assert.match(await row.innerText(), /No fix is offered: .*anchor/);
  assert.equal(await row.getByRole("button", { name: /^Fix/ }).count(), 0);

  const context = shared
    .replace(
      "&first {name: app, image: app}",
      "{name: app, image: app, securityContext: &own {runAsUser: 1}}",
    )
    .replace("<<: *first, name: other", "name: other, image: app, securityContext: *own");
  for (const manifests of [shared, context]) {
    await paste(page, "Manifests", manifests);
    const offered = await page.getByRole("button", { name: /^Fix/ }).all();
    assert.ok(offered.length > 0);
    for (const fix of offered) {
      await fix.click();
      assert.notEqual(await shown(page, "Manifests"), manifests);
      await click(page, "Undo");
      await settled(page);
    }
  }
});

test("a fix that depends on the image stands out, warns, and never gets the focus", async (t) => {
  const page = await open(t, PAGE_URL, TALL);
  await paste(page, "Manifests", pod({}));
  const [risky, usual] = ["depends on the image", "needs a test"].map((name) =>
    page.getByRole("button", { name }).first(),
  ) as [Locator, Locator];
  const colour = (fix: Locator) => fix.evaluate((it) => getComputedStyle(it).backgroundColor);
  assert.notEqual(await colour(risky), await colour(usual));
  const row = (control: string) =>
    page.locator(".finding", { hasText: `${control} in` }).innerText();
  assert.match(await row("runAsNonRoot"), /Check the image first.*root cannot start/s);
  assert.match(await row("allowPrivilegeEscalation"), /Risk of the fix: setuid/);

  await usual.focus();
  for (let count = 0; count < 4; count += 1) await page.keyboard.press("Enter");
  assert.equal(await page.locator(".finding").count(), 2);
  await risky.press("Enter");
  await page.keyboard.press("Enter");
  assert.deepEqual(await page.locator(".control").allTextContents(), ["runAsNonRoot"]);
});

test("a finding says why it is left: it is asked for, a capability, Windows, or misplaced", async (t) => {
  const page = await open(t, PAGE_URL, TALL);
  const row = page.locator(".finding", { hasText: "allowPrivilegeEscalation in" });
  for (const [manifest, reason] of [
    [
      pod({ securityContext: { allowPrivilegeEscalation: true } }),
      /No fix is offered: the workload may need what it asks for/,
    ],
    [
      pod({ securityContext: { runAsUser: 1, capabilities: { add: ["NET_BIND_SERVICE"] } } }),
      /No fix is offered: the container adds a capability/,
    ],
    [
      pod({}, { nodeSelector: { "kubernetes.io/os": "windows" } }),
      /os.name: windows.*No fix is offered: .*for Linux/s,
    ],
  ] as const) {
    await paste(page, "Manifests", manifest);
    assert.match(await row.innerText(), reason);
    assert.equal(await row.getByRole("button", { name: /^Fix/ }).count(), 0);
  }
  await paste(page, "Manifests", pod({}, { securityContext: { allowPrivilegeEscalation: false } }));
  assert.match(await row.innerText(), /misplaced on the pod/);
  await paste(page, "Settings", "level: baseline");
  assert.equal(await summary(page), "1 warned");
  assert.match(await page.locator("article").innerText(), /is misplaced/);
});
