// A scenario in a URL's fragment, which browsers send to no server.

import { catalog, isMap, type Json, LONGEST_TEXT, type Scenario } from "./engine.ts";

const PREFIX = "#v1=";
const FORMAT = "deflate";
/** Safari and Firefox take about a megabyte; Chromium takes two. */
const LONGEST_FRAGMENT = 1_000_000;
const LARGEST_STATE = 4 * LONGEST_TEXT;
const TEXTS = ["manifests", "settings", "namespace", "user", "groups"];

export async function toFragment(scenario: Scenario): Promise<string> {
  const json = new Blob([JSON.stringify(scenario)]);
  const packed = new Response(json.stream().pipeThrough(new CompressionStream(FORMAT)));
  const bytes = new Uint8Array(await packed.arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  if (base64.length > LONGEST_FRAGMENT || json.size > LARGEST_STATE) {
    throw new Error("This is too much for a link. Leave only the objects that matter.");
  }
  return PREFIX + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

export async function fromFragment(fragment: string): Promise<Scenario> {
  if (!fragment.startsWith(PREFIX)) throw new Error("This link is not one that the page can read.");
  const state = await unpack(fragment.slice(PREFIX.length)).catch(() => null);
  if (!isScenario(state)) throw new Error("This link is cut short, damaged or too large.");
  return state;
}

async function unpack(text: string): Promise<Json> {
  const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  const packed = new Blob([Uint8Array.from(binary, (character) => character.charCodeAt(0))]);
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output): void {
      size += chunk.length;
      if (size > LARGEST_STATE) output.error(new RangeError("too large"));
      else output.enqueue(chunk);
    },
  });
  const json = packed.stream().pipeThrough(new DecompressionStream(FORMAT)).pipeThrough(limit);
  return new Response(json).json();
}

function isScenario(state: Json): state is Json & Scenario {
  return (
    isMap(state) &&
    catalog().policies.some((policy) => policy === state.policy) &&
    (state.operation === "CREATE" || state.operation === "DELETE") &&
    TEXTS.every((key) => typeof state[key] === "string")
  );
}
