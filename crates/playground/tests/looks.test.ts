// What can be seen and read: on a phone, in the dark, and in a scrolled list.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Locator } from "playwright-core";
import { editor, PAGE_URL, paste, settled } from "../tools/browser.ts";
import { deployments } from "../tools/workloads.ts";
import { click, copied, open, summary } from "./support.ts";

/** What WCAG asks of ordinary text. */
const LEAST_CONTRAST = 4.5;

/** Each text within `elements`, and its contrast with the backgrounds behind it. */
function contrasts(elements: Locator) {
  return elements.evaluateAll((roots) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d") as OffscreenCanvasRenderingContext2D;
    const all = roots.flatMap((root) => [root, ...root.querySelectorAll("*")]);
    const written = all.filter((it) => [...it.childNodes].some((node) => node instanceof Text));
    return written.map((element) => {
      const layers: string[] = [];
      for (let it: Element | null = element; it; it = it.parentElement) {
        layers.unshift(getComputedStyle(it).backgroundColor);
      }
      layers.unshift(
        getComputedStyle(document.querySelector("section") as Element).backgroundColor,
      );
      const [behind = 0, text = 0] = [layers, [getComputedStyle(element).color]].map((colors) => {
        for (const color of colors) {
          pen.fillStyle = color;
          pen.fillRect(0, 0, 1, 1);
        }
        const [red = 0, green = 0, blue = 0] = [...pen.getImageData(0, 0, 1, 1).data].map(
          (value) => ((value / 255 + 0.055) / 1.055) ** 2.4,
        );
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
      });
      return { text: element.textContent, ratio: Math.max(behind / text, text / behind) };
    });
  });
}

/** Whether all of an element is within what its scrolling `frame` shows. */
async function isInView(element: Locator, frame: Locator) {
  const [inner, outer] = [await element.boundingBox(), await frame.boundingBox()];
  assert.ok(inner && outer);
  return (
    inner.x >= outer.x &&
    inner.y >= outer.y &&
    inner.x + inner.width <= outer.x + outer.width &&
    inner.y + inner.height <= outer.y + outer.height
  );
}

test("an exception that is added on a phone can be read", async (t) => {
  const page = await open(t, PAGE_URL, { viewport: { width: 375, height: 667 } });
  await click(page, "Add exception for capabilities in container mesh-init");
  await settled(page);
  await page.evaluate(() => new Promise(requestAnimationFrame));
  const frame = page.locator("#settings .cm-scroller");
  for (const text of ["exceptionSets:", "namespaces: [shop]", "deployers: "]) {
    const line = page.locator("#settings .cm-line", { hasText: text }).last();
    assert.ok(await isInView(line, frame), text);
  }
  assert.ok(await frame.evaluate((it) => it.scrollWidth <= it.clientWidth), "nothing is cut off");
});

test("the list of marks and the search can be read, in light and dark", async (t) => {
  const page = await open(t, PAGE_URL, { viewport: { width: 1280, height: 1200 } });
  const assertReadable = async (selector: string) => {
    await page.locator(selector).first().waitFor();
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      const measured = await contrasts(page.locator(selector));
      assert.ok(measured.length > 0);
      const faint = measured.filter(({ ratio }) => ratio < LEAST_CONTRAST);
      assert.deepEqual(faint, [], `${selector} in ${colorScheme}`);
    }
  };
  await editor(page, "Manifests").click();
  await page.keyboard.press("ControlOrMeta+Shift+M");
  await assertReadable(".cm-panel-lint");
  await editor(page, "Manifests").click();
  await assertReadable(".cm-panel-lint");
  await page.keyboard.press("ControlOrMeta+f");
  await page.keyboard.type("a");
  await page.keyboard.press("Enter");
  await page.locator(".cm-searchMatch-selected").waitFor();
  await assertReadable("#manifests .cm-content, .cm-search");
});

test("an error comes into view in a scrolled list", async (t) => {
  const page = await open(t);
  await paste(page, "Manifests", deployments(10_000, "all"));
  const list = page.locator("#verdicts");
  await list.locator("article").last().scrollIntoViewIfNeeded();
  assert.ok((await list.evaluate((it) => it.scrollTop)) > 0);
  await page.keyboard.type("a: [");
  await settled(page);
  assert.ok(await isInView(list.locator(".error"), list));
});

test("a phone's first screen has the verdict and undo", async (t) => {
  const viewport = { width: 375, height: 667 };
  const page = await open(t, PAGE_URL, { viewport });
  for (const id of ["#summary", "#undo"]) {
    const box = await page.locator(id).boundingBox();
    assert.ok(
      box && box.y + box.height <= viewport.height && box.x + box.width <= viewport.width,
      id,
    );
  }
  await page.locator("#level").selectOption("privileged");
  assert.equal(await summary(page), "1 allowed");
  await click(page, "Undo");
  assert.equal(await summary(page), "1 denied, 1 finding excused");
  await click(page, "Redo");
  assert.equal(await summary(page), "1 allowed");
  assert.equal(await page.evaluate(() => scrollY), 0);
  await click(page, "Show");
  assert.ok(((await page.locator("article").boundingBox())?.y ?? Infinity) < viewport.height - 60);
});

test("the rest of a wrapped line starts further in than its key", async (t) => {
  const page = await open(t, PAGE_URL, { viewport: { width: 375, height: 667 } });
  await paste(page, "Manifests", `a:\n${" ".repeat(12)}key: ${"word ".repeat(12)}end`);
  const [key = 0, ...wrapped] = await page
    .locator("#manifests .cm-line")
    .last()
    .evaluate((line) => {
      const starts = new Map<number, number>();
      const texts = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
      for (let text = texts.nextNode(); text; text = texts.nextNode()) {
        for (const { index } of (text.textContent ?? "").matchAll(/\S/g)) {
          const range = new Range();
          range.setStart(text, index);
          range.setEnd(text, index + 1);
          const { top, left } = range.getBoundingClientRect();
          if (!starts.has(top)) starts.set(top, left);
        }
      }
      return [...starts.values()];
    });
  assert.ok(wrapped.length > 0 && wrapped.every((left) => left > key), `${key} ${wrapped}`);
});

test("a key that is too long for a phone starts in the same column as its sibling", async (t) => {
  const page = await open(t, PAGE_URL, { viewport: { width: 340, height: 667 } });
  const lead = " ".repeat(12);
  await paste(
    page,
    "Manifests",
    `a:\n${lead}allowPrivilegeEscalation: false\n${lead}privileged: true`,
  );
  const left = (key: string) =>
    page
      .locator("#manifests")
      .getByText(key, { exact: true })
      .evaluate((it) => [...it.getClientRects()].find((box) => box.width > 0)?.left);
  assert.equal(await left("allowPrivilegeEscalation"), await left("privileged"));
});

test("what Fix all did can be read on a phone", async (t) => {
  const page = await open(t, PAGE_URL, { viewport: { width: 375, height: 667 } });
  await click(page, "Show");
  await click(page, "Fix all");
  await settled(page);
  const box = await page.locator("#outcome").boundingBox();
  assert.ok(box && box.y >= 0 && box.y + box.height < 600, JSON.stringify(box));
});

test("no button takes the place of one that goes", async (t) => {
  const page = await open(t);
  const left = async (id: string) => (await page.locator(id).boundingBox())?.x;
  const [undo, exceptAll] = [await left("#undo"), await left("#except-all")];
  await click(page, "Fix all");
  assert.deepEqual([await left("#undo"), await left("#except-all")], [undo, exceptAll]);
  await click(page, "Add all exceptions");
  assert.equal(await left("#undo"), undo);
});

test("YAML in the copy dialog scrolls on a phone, and a link wraps", async (t) => {
  const page = await open(t, PAGE_URL, { viewport: { width: 375, height: 667 } });
  for (const [button, scrolls] of [
    ["Copy ClusterAdmissionPolicy", true],
    ["Copy link", false],
  ] as const) {
    await copied(page, button);
    const text = page.locator("#copy-text");
    assert.equal(await text.evaluate((it) => it.scrollWidth > it.clientWidth), scrolls, button);
    await click(page, "Close");
  }
});
