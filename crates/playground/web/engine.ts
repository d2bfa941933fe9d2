// The Rust half of the page, with the types of the files in src/.

import instantiate, * as wasm from "../bindings/engine.js";

export * from "../bindings/engine.js";

/** Everything that a verdict depends on. */
export interface Scenario {
  policy: string;
  manifests: string;
  settings: string;
  operation: string;
  namespace: string;
  user: string;
  groups: string;
}

export const PANES = ["manifests", "settings"] as const;
export type Pane = (typeof PANES)[number];

/** Both start at 1, and columns count code points. */
export type Position = { line: number; column: number };
export type Location = { start: Position; end: Position };

/** Names one finding of a scenario, for as long as the scenario stays the same. */
export type FindingId = [object: number, finding: number];

/** Words, and the class that styles them. */
export type Styled = [look: string, text: string];

export interface Finding {
  id: FindingId;
  control: string;
  holder: string;
  podOnly: boolean;
  state: string;
  remedy: string;
  location: Location;
  remarks: Styled[];
  fix: Styled | null;
  canExcept: boolean;
}

export interface Verdict {
  standing: string;
  object: string;
  location: Location;
  messages: string[];
  remarks: string[];
  findings: Finding[];
  excused: number;
  mutation: { before: string; after: string; podOnly: boolean } | null;
}

/** An error or a note. */
export interface Remark {
  kind: "error" | "notJudged" | "assumed" | "other";
  pane: Pane | null;
  position: Position | null;
  objects: number;
  message: string;
}

export interface Report {
  results: Verdict[];
  remarks: Remark[];
  skipped: number;
  canFixAll: boolean;
  canExceptAll: boolean;
}

export type Profile = { level: string; version: string };

interface Catalog {
  policies: string[];
  /** The policies that share one set of settings, which has a level and a version. */
  withProfile: string[];
  choices: Record<keyof Profile, string[]>;
}

/** The most characters in one editor. Checks share the page's thread, so they must stay short. */
export const LONGEST_TEXT = 10_000_000;

/** Must finish before anything else here is called. */
export async function start(gzipped: BufferSource): Promise<void> {
  const bytes = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  await instantiate({ module_or_path: await new Response(bytes).arrayBuffer() });
}

export const catalog = (): Catalog => JSON.parse(wasm.catalog());

export const review = (scenario: Scenario): Report => JSON.parse(wasm.review(encode(scenario)));

export function fix(scenario: Scenario, only?: FindingId): { text?: string; outcome: string[] } {
  return JSON.parse(wasm.fix(encode(scenario), JSON.stringify(only ?? null)));
}

export function except(scenario: Scenario, only?: FindingId): string {
  return wasm.except(encode(scenario), JSON.stringify(only ?? null));
}

export function profile(settings: string): Profile | null {
  return settings.length > LONGEST_TEXT ? null : JSON.parse(wasm.profile(settings));
}

function encode(scenario: Scenario): string {
  for (const pane of PANES.filter((it) => scenario[it].length > LONGEST_TEXT)) {
    const limit = LONGEST_TEXT.toLocaleString("en");
    throw new Error(`The ${pane} have more than ${limit} characters. Use picket check for them.`);
  }
  return JSON.stringify(scenario);
}
