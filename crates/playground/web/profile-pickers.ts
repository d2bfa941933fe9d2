// The Level and Version controls. Their values live in the settings, so they follow that text.

import { byId, setOptions } from "./dom.ts";
import { pickers } from "./engine.ts";

export function onProfilePick(take: (key: string, word: string) => void): void {
  for (const select of byId("profile").querySelectorAll("select")) {
    select.addEventListener("change", () => take(select.id, select.value));
  }
}

/** Shows what `settings` say, even a word that is not among the choices. */
export function showProfile(settings: string): void {
  for (const { key, choices, word, isEnabled } of pickers(settings)) {
    const shown = isEnabled ? word : (wordAfter(key, settings) ?? word);
    const select = byId<HTMLSelectElement>(key);
    select.disabled = !isEnabled;
    if (select.value === shown) continue;
    setOptions(select, new Set([...choices, shown]));
    select.value = shown;
  }
}

/** A key's value in settings that cannot be read as a whole, as happens while they are typed. */
function wordAfter(key: string, settings: string): string | undefined {
  const pair = new RegExp(`(?:^|[{,])[ \ufeff]*["']?${key}["']? *: *["']?([^\\s"',}]+)`, "m");
  return pair.exec(settings.replace(/(^|\s)#.*/g, "$1"))?.[1];
}
