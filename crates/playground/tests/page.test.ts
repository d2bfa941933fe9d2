// Links, the keyboard, small screens, colours and weight.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { deflateSync, gzipSync, inflateSync } from "node:zlib";
import { editor, PAGE_URL, paste } from "../tools/browser.ts";
import { OUTPUT, PAGE } from "../tools/paths.ts";
import { choose, click, copied, open, pod, summary, textOf } from "./support.ts";

test("a link carries the whole scenario", async (t) => {
  const page = await open(t);
  const manifests = "# Zürich 🙂\n{apiVersion: v1, kind: Secret, metadata: {name: key}}";
  const settings = `rules: [{group: "", kind: Secret, namespaces: [vault]}] # mine`;
  await choose(page, "policy", "delete-guard");
  await paste(page, "Manifests", manifests);
  await paste(page, "Settings", settings);
  await page.getByText("Namespace and user").click();
  await page.locator("#namespace").fill("vault");
  const link = await copied(page, "Copy link");
  assert.equal(page.url(), PAGE_URL, "manifests stay out of the browser's history");

  const other = await open(t, link);
  await other.getByRole("heading", { name: "Secret vault/key" }).waitFor();
  assert.equal(await summary(other), "1 denied");
  assert.ok(await other.locator("#namespace").isVisible());
  assert.equal(await textOf(other, "Manifests"), manifests);
  assert.equal(await textOf(other, "Settings"), settings);

  const packed = (text: string) => `${PAGE_URL}#v1=${deflateSync(text).toString("base64url")}`;
  for (const [url, message] of [
    [link.slice(0, -9), "cut short"],
    [`${PAGE_URL}#other`, "not one that the page can read"],
    [packed('{"policy": "other"}'), "damaged"],
    [`${PAGE_URL}#v2=`, "not one that the page can read"],
    [packed(" ".repeat(50_000_000)), "too large"],
  ] as const) {
    await other.goto(url);
    await other.getByRole("alert").filter({ hasText: message }).waitFor();
    assert.equal(await summary(other), "1 denied");
  }
  assert.match(await other.getByRole("alert").innerText(), /still shows what it did before/);
  await other.reload();
  await other.getByRole("alert").filter({ hasText: "What you see is an example" }).waitFor();
});

test("a link leaves out the values of Secrets, and says so", async (t) => {
  const page = await open(t);
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "key" } };
  const json = JSON.stringify({ ...secret, data: { password: "hush" } });
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": `${json}\n` };
  const kept = `# Stays as it is.\n${pod({})}\n`;
  const block =
    "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData:\n  # was hush\n  password: |\n    hush\n";
  for (const manifests of [
    `${block}---\n${kept}---\n${block.replaceAll("\n", "\r\n")}`,
    `${kept}---\n{apiVersion: v1, kind: List, items: [${json}, ${pod({})}, ${json}]}`,
    `${kept}---\n{apiVersion: v1, kind: SecretList, items: [{metadata: {name: a}, data: {password: hush}}]}`,
    `${kept}---\n${JSON.stringify({ ...secret, metadata: { name: "key", annotations } })}`,
    `${kept}---\n{apiVersion: example.com/v1, kind: Bundle, metadata: {name: a}, objects: [${json}]}`,
    `${json}\n${pod({})}\n${json}`,
    `${kept}---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a.yaml: ${JSON.stringify(`${kept}---\n${block}`)}}}`,
    `${kept}---\nsecretGenerator:\n  - name: password\n    literals: [password=hush]\n`,
  ]) {
    await paste(page, "Manifests", manifests);
    const before = await summary(page);
    const [, fragment = ""] = (await copied(page, "Copy link")).split("#v1=");
    assert.match(await page.locator("#copy-hint").innerText(), /values of Secrets are left out/);
    await click(page, "Close");
    const shared = JSON.parse(inflateSync(Buffer.from(fragment, "base64url")).toString()).manifests;
    assert.doesNotMatch(shared, /hush/);
    assert.match(shared, /^# The values of Secrets were left out.*password/s);
    assert.equal(shared.includes(kept), manifests.includes(kept));
    assert.match(await textOf(page, "Manifests"), /hush/, "the editor keeps them");
    await paste(page, "Manifests", shared);
    assert.equal(await summary(page), before);
  }

  await paste(page, "Manifests", `${block}a: [`);
  await click(page, "Copy link");
  assert.match(await page.getByRole("alert").innerText(), /^No link was made.*Secret may be there/);
});

test("the keyboard reaches everything, and keeps its place", async (t) => {
  const page = await open(t);
  const focused = () =>
    page.evaluate(() => document.activeElement?.id || document.activeElement?.className);
  const stops: string[] = [];
  while (stops.at(-1) !== "except" && stops.length < 30) {
    await page.keyboard.press("Tab");
    stops.push((await focused()) ?? "");
  }
  const expected = `policy level version example copy-link operation manifests
    copy-values copy-policy settings undo redo fix-all except-all place place except`;
  assert.deepEqual(stops.filter(Boolean), expected.split(/\s+/));
  for (const _ of ["first", "second", "third"]) await page.keyboard.press("Enter");
  assert.equal(await summary(page), "1 allowed, 4 findings excused");
  assert.equal(await focused(), "verdicts");
});

test("it fits a phone, and follows the colour scheme", async (t) => {
  const page = await open(t, PAGE_URL, { viewport: { width: 320, height: 640 } });
  const overflowing = () =>
    page
      .locator("button:visible, select:visible, input:visible, textarea:visible, h3, .editor")
      .evaluateAll((all) =>
        all.filter((it) => it.getBoundingClientRect().right > 320).map((it) => it.outerHTML),
      );
  assert.deepEqual(await overflowing(), []);
  await click(page, "Copy ClusterAdmissionPolicy");
  await page.locator("#registry").fill("localhost/picket");
  assert.deepEqual(await overflowing(), []);
  await page.keyboard.press("Escape");

  const textRed = async (colorScheme: "light" | "dark") => {
    await page.emulateMedia({ colorScheme });
    const color = await editor(page, "Settings").evaluate((it) => getComputedStyle(it).color);
    return Number(/\d+/.exec(color)?.[0]);
  };
  assert.ok((await textRed("light")) < 64);
  assert.ok((await textRed("dark")) > 192);
});

test("without the clipboard, the text is selected", async (t) => {
  const page = await open(t, PAGE_URL, { permissions: [] });
  await page.evaluate(() => Object.defineProperty(navigator, "clipboard", {}) && undefined);
  await click(page, "Copy chart values");
  await page.keyboard.type("localhost/picket\n");
  await page.getByText("Copy the selected text").waitFor();
  assert.match(await page.evaluate(() => String(getSelection())), /^podSecurity:/m);
});

test("the page is light, and may connect to nothing", () => {
  const page = readFileSync(PAGE, "utf8");
  assert.ok(gzipSync(page).length <= 1_500_000);
  const policy = /Content-Security-Policy" content="([^"]*)"/.exec(page)?.[1] ?? "";
  assert.match(policy, /^default-src 'none'; /);
  assert.doesNotMatch(policy, /connect-src|'unsafe-|'self'|http|\*/);
});

test("the licences cover the script and the wasm, and not the tools that built them", () => {
  const headings = readFileSync(join(OUTPUT, "LICENSES.txt"), "utf8").match(/^== .* ==$/gm) ?? [];
  const names = new Set(headings.flatMap((heading) => heading.split(/,? /)));
  for (const name of [
    "picket",
    "@codemirror/view",
    "libyaml-rs",
    "serde_json",
    "wasm-bindgen",
    "cel",
  ]) {
    assert.ok(names.has(name), name);
  }
  for (const name of ["esbuild", "serde_derive"]) assert.ok(!names.has(name), name);
});
