// The Level and Version controls. Their values live in the settings, so they follow that text.

import { byId, setOptions } from "./dom.ts";
import { catalog, type ProfileKey, readMap } from "./engine.ts";

const KEYS: ProfileKey[] = ["level", "version"];

export class ProfilePickers {
  readonly #catalog = catalog();

  constructor(onPick: (key: ProfileKey, word: string) => void) {
    for (const key of KEYS) {
      picker(key).addEventListener("change", () => onPick(key, picker(key).value));
    }
  }

  /** Shows what `settings` say, even a word that is not among the choices. */
  show(settings: string): void {
    const map = readMap(settings);
    for (const key of KEYS) {
      const value = (map ? map[key] : wordAfter(key, settings)) ?? this.#catalog.defaults[key];
      const word = typeof value === "string" ? value : JSON.stringify(value);
      const select = picker(key);
      select.disabled = !map;
      if (select.value === word) continue;
      setOptions(select, [...new Set([...this.#catalog.choices[key], word])]);
      select.value = word;
    }
  }
}

/** A key's value in settings that cannot be read as a whole, as happens while they are typed. */
function wordAfter(key: ProfileKey, settings: string): string | undefined {
  const pair = new RegExp(`(?:^|[{,])[ \ufeff]*["']?${key}["']? *: *["']?([^\\s"',}]+)`, "m");
  return pair.exec(settings.replace(/(^|\s)#.*/g, "$1"))?.[1];
}

function picker(key: ProfileKey): HTMLSelectElement {
  return byId(key, HTMLSelectElement);
}
