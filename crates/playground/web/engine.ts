// The Rust half of the page. Its functions and their types are those of the files in src/.

import instantiate, { type Scenario } from "../bindings/engine.js";

export * from "../bindings/engine.js";

export const PANES = ["manifests", "settings"] as const;
export type Pane = (typeof PANES)[number];

/** The most characters in one editor. Checks share the page's thread, so they must stay short. */
export const LONGEST_TEXT = 10_000_000;

/** Must finish before anything else here is called. */
export async function start(gzipped: BufferSource): Promise<void> {
  const bytes = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  await instantiate({ module_or_path: await new Response(bytes).arrayBuffer() });
}

export function refuseLongTexts(scenario: Scenario): void {
  const pane = PANES.find((it) => scenario[it].length > LONGEST_TEXT);
  if (!pane) return;
  const limit = LONGEST_TEXT.toLocaleString("en");
  throw new Error(`The ${pane} have more than ${limit} characters. Use picket check for them.`);
}
