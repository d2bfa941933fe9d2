// A scenario in a URL's fragment, which browsers send to no server.

import { openDialog } from "./copy-dialog.ts";
import { tell } from "./dom.ts";
import { LONGEST_TEXT, policyNames, type Scenario, withoutSecrets } from "./engine.ts";
import { example } from "./examples.ts";
import type { Workspace } from "./workspace.ts";

const PREFIX = "#v1=";
const FORMAT = "deflate";
/** Safari and Firefox take about a megabyte; Chromium takes two. */
const LONGEST_FRAGMENT = 1_000_000;
const LARGEST_STATE = 4 * LONGEST_TEXT;
const TEXTS = ["manifests", "settings", "namespace", "user", "groups"] as const;
const HINT =
  "Whoever gets the link can read the settings and the manifests, comments and environment variables included.";
/** For whoever opens the link. The marker keeps it apart from JSON that follows. */
const SECRETS_NOTE = "# The values of Secrets were left out of this link.\n---\n";

export async function shareLink(scenario: Scenario): Promise<void> {
  const emptied = withoutSecrets(scenario.manifests);
  const manifests = emptied ? SECRETS_NOTE + emptied.replace(SECRETS_NOTE, "") : scenario.manifests;
  const hint = emptied ? `The values of Secrets are left out. ${HINT}` : HINT;
  const text = async () =>
    location.href.replace(/#.*/, "") + (await toFragment({ ...scenario, manifests }));
  await openDialog({ title: "Link", hint, text });
}

/** Opens each link to which the page's address changes, unless that would lose edits. */
export function followLinks(workspace: Workspace): void {
  // The entries of the browser's history are numbered, so that the page can go back to its own.
  if (history.state === null) history.replaceState(0, "");
  let shown: number = history.state;
  window.addEventListener("hashchange", async () => {
    if (history.state === null) history.replaceState(shown + 1, "");
    const [former, entry] = [shown, history.state];
    if (entry === former) return;
    shown = entry;
    const scenario = await linked("The page still shows what it did before.");
    if (!scenario) return;
    if (!workspace.isEdited || confirm("Replace your edits with what this link holds?")) {
      return workspace.loadFromLink(scenario);
    }
    // Rewriting the address instead would take the link out of the history.
    shown = former;
    history.go(former - entry);
  });
}

/** The scenario of the page's address. If that is damaged, the page says so, and adds `instead`. */
export async function linked(instead: string): Promise<Scenario | undefined> {
  if (!location.hash) return example("pod-security");
  if (!location.hash.startsWith(PREFIX)) {
    return void tell(`This link is not one that the page can read. ${instead}`);
  }
  const state = await unpack(location.hash.slice(PREFIX.length)).catch(() => null);
  const isWhole =
    policyNames().includes(state?.policy ?? "") &&
    ["CREATE", "DELETE"].includes(state?.operation ?? "") &&
    TEXTS.every((key) => typeof state?.[key] === "string");
  if (isWhole) return state as Scenario;
  return void tell(`This link is cut short, damaged or too large. ${instead}`);
}

async function toFragment(scenario: Scenario): Promise<string> {
  const json = new Blob([JSON.stringify(scenario)]);
  const packed = new Response(json.stream().pipeThrough(new CompressionStream(FORMAT)));
  const bytes = new Uint8Array(await packed.arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  if (base64.length > LONGEST_FRAGMENT || json.size > LARGEST_STATE) {
    throw new Error("This is too much for a link. Leave only the objects that matter.");
  }
  return PREFIX + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

async function unpack(text: string): Promise<Partial<Scenario> | null> {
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
