// The Rust half of the page, with the types of src/lib.rs and src/view.rs.

import instantiate, * as wasm from "../bindings/engine.js";

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export type Policy =
  "pod-security" | "helmchart-block" | "singleton-name" | "delete-guard" | "ca-hint";

/** Everything that a verdict depends on. */
export interface Scenario {
  policy: Policy;
  manifests: string;
  settings: string;
  operation: string;
  namespace: string;
  user: string;
  groups: string;
}

/** Both start at 1, and columns count code points. */
export interface Position {
  line: number;
  column: number;
}

export interface Location {
  start: Position;
  end: Position;
}

export interface Finding {
  control: string;
  container: string | null;
  field: string;
  value: string | null;
  remedy: string;
  podOnly: boolean;
  location: Location;
  exception: JsonObject | null;
  /** Why no exception is offered, where none is. */
  unnameable: string | null;
}

export interface Mutation {
  before: Json;
  after: Json;
}

export interface Verdict {
  object: string;
  location: Location;
  allowed: boolean;
  message: string;
  podMessage: string;
  findings: Finding[];
  mutation: Mutation | null;
}

export type Pane = "manifests" | "settings";

/** An error or a note. */
export interface Remark {
  file: Pane;
  position: Position | null;
  message: string;
}

export interface Report {
  results: Verdict[];
  errors: Remark[];
  notes: Remark[];
  summary: Record<"objects" | "skipped" | "judged" | "denied" | "warned" | "excused", number>;
}

/** A policy's settings, and the choices of the copy dialog. */
export interface Deployment {
  policy: Policy;
  settings: string;
  mode: string;
  /** Empty if it is not known yet. */
  registry: string;
}

export type ProfileKey = "level" | "version";

export interface Catalog {
  policies: Policy[];
  choices: Record<ProfileKey, string[]>;
  defaults: Record<ProfileKey, string>;
}

/** The most characters in one editor. Checks share the page's thread, so they must stay short. */
export const LONGEST_TEXT = 10_000_000;

/** Must finish before anything else here is called. */
export async function start(bytes: BufferSource): Promise<void> {
  await instantiate({ module_or_path: bytes });
}

export function catalog(): Catalog {
  return JSON.parse(wasm.catalog());
}

export function review(scenario: Scenario): Report {
  return JSON.parse(wasm.review(encode(scenario)));
}

export function suggest(scenario: Scenario): JsonObject[] {
  return JSON.parse(wasm.suggest(encode(scenario)));
}

export function plan(deployment: Deployment): { valuesKey: string; policies: JsonObject[] } {
  return JSON.parse(wasm.plan(JSON.stringify(deployment)));
}

/** A map as kubectl and Helm read it, an empty text included. Undefined for anything else. */
export function readMap(text: string): JsonObject | undefined {
  const json = text.length > LONGEST_TEXT ? undefined : wasm.readYaml(text);
  const value: Json = json === undefined ? false : (JSON.parse(json) ?? {});
  return isMap(value) ? value : undefined;
}

export function isMap(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function encode(scenario: Scenario): string {
  for (const pane of ["manifests", "settings"] as const) {
    if (scenario[pane].length > LONGEST_TEXT) {
      const limit = LONGEST_TEXT.toLocaleString("en");
      throw new Error(`The ${pane} have more than ${limit} characters. Use picket check for them.`);
    }
  }
  return JSON.stringify(scenario);
}
