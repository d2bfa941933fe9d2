// The Level and Version controls. Their values live in the settings, so they follow that text.

import { byId, setOptions } from "./dom.ts";
import { catalog, profile } from "./engine.ts";

const KEYS = ["level", "version"] as const;

export function onProfilePick(take: (key: string, word: string) => void): void {
  for (const key of KEYS) {
    byId(key).addEventListener("change", () => take(key, byId<HTMLSelectElement>(key).value));
  }
}

/** Shows what `settings` say, even a word that is not among the choices. */
export function showProfile(settings: string): void {
  const read = profile(settings);
  for (const key of KEYS) {
    const word = read?.[key] ?? wordAfter(key, settings) ?? profile("")?.[key] ?? "";
    const select = byId<HTMLSelectElement>(key);
    select.disabled = !read;
    if (select.value === word) continue;
    setOptions(select, new Set([...catalog().choices[key], word]));
    select.value = word;
  }
}

/** A key's value in settings that cannot be read as a whole, as happens while they are typed. */
function wordAfter(key: string, settings: string): string | undefined {
  const pair = new RegExp(`(?:^|[{,])[ \ufeff]*["']?${key}["']? *: *["']?([^\\s"',}]+)`, "m");
  return pair.exec(settings.replace(/(^|\s)#.*/g, "$1"))?.[1];
}
