// Drives the built page in headless Chromium, for the tests and the benchmark.

import { pathToFileURL } from "node:url";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";
import { PAGE } from "./paths.ts";

export const PAGE_URL: string = pathToFileURL(PAGE).href;

export function launch(): Promise<Browser> {
  const executablePath = process.env.CHROMIUM;
  if (!executablePath) throw new Error("CHROMIUM must name a browser. The make targets set it.");
  return chromium.launch({
    executablePath,
    // Chromium cannot use its sandbox as root.
    chromiumSandbox: process.getuid?.() !== 0,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
}

export function editor(page: Page, name: "Manifests" | "Settings"): Locator {
  return page.getByRole("textbox", { name, exact: true });
}

/** Waits until the verdicts are those of the present text. */
export async function settled(page: Page): Promise<void> {
  await page.locator('#verdicts[aria-busy="false"]').waitFor({ state: "attached" });
}

/** Pastes over all of an editor's text. */
export async function paste(
  page: Page,
  name: "Manifests" | "Settings",
  text: string,
): Promise<void> {
  const target = editor(page, name);
  await target.press("ControlOrMeta+a");
  await target.evaluate((element, pasted) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", pasted);
    element.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  }, text);
  await settled(page);
}
