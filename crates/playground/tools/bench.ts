// Types into manifests of several sizes, and prints how soon the verdicts follow.

import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import type { Page } from "playwright-core";
import { editor, launch, PAGE_URL, paste, settled } from "./browser.ts";
import { PAGE } from "./paths.ts";
import { deployments } from "./workloads.ts";

const KEYS = 15;
const INPUTS: [string, string][] = [
  ["10 kB, a quarter denied", deployments(10_000)],
  ["100 kB, a quarter denied", deployments(100_000)],
  ["100 kB, all denied", deployments(100_000, "all")],
  ["1 MB, a quarter denied", deployments(1_000_000)],
];

type Timing = Record<"check" | "painted", number>;

/** Resolves once the verdicts on the next key are on the screen. */
function timeNextKey(): Promise<Timing> {
  return new Promise((resolve) => {
    let pressed = 0;
    window.addEventListener(
      "keydown",
      (event) => {
        pressed = event.timeStamp;
      },
      { once: true },
    );
    const observer = new PerformanceObserver((entries) => {
      observer.disconnect();
      const check = entries.getEntries()[0]?.duration ?? Number.NaN;
      requestAnimationFrame(() =>
        setTimeout(() => resolve({ check, painted: performance.now() - pressed })),
      );
    });
    observer.observe({ type: "measure" });
  });
}

async function type(page: Page, manifests: string): Promise<Timing[]> {
  await paste(page, "Manifests", `${manifests}# `);
  await editor(page, "Manifests").press("ControlOrMeta+End");
  const timings: Timing[] = [];
  for (let count = 0; count < KEYS; count += 1) {
    await page.waitForTimeout(150);
    const pending = await page.evaluateHandle(`({ timing: (${timeNextKey})() })`);
    await page.keyboard.press("x");
    timings.push(await pending.evaluate((it) => (it as { timing: Promise<Timing> }).timing));
  }
  return timings;
}

function spread(timings: Timing[], key: keyof Timing): string {
  const sorted = timings.map((timing) => Math.round(timing[key])).sort((one, other) => one - other);
  return `${sorted[sorted.length >> 1]} ms (${sorted.at(-1)})`;
}

const browser = await launch();
try {
  const page = await browser.newPage();
  await page.goto(PAGE_URL);
  await settled(page);
  const started = await page.evaluate(() => {
    const [check] = performance.getEntriesByName("check");
    return check ? Math.round(check.startTime + check.duration) : Number.NaN;
  });
  console.log("| Manifests | Verdicts | Check, median (worst) | Key to screen, median (worst) |");
  console.log("|---|---|---:|---:|");
  for (const [name, manifests] of INPUTS) {
    const timings = await type(page, manifests);
    const verdicts = await page.locator("#summary").textContent();
    console.log(
      `| ${name} | ${verdicts} | ${spread(timings, "check")} | ${spread(timings, "painted")} |`,
    );
  }
  const kilobytes = Math.round(gzipSync(readFileSync(PAGE)).length / 1000);
  console.log(
    `\nThe page is ${kilobytes} kB gzipped, and gave its first verdict after ${started} ms.`,
  );
  console.log(`Chromium ${browser.version()}, ${KEYS} keys a row.`);
} finally {
  await browser.close();
}
