// Undo and redo for the whole page. Each part keeps its own changes, and this keeps their order.

/** A part of the page whose changes can be taken back. */
export interface Track {
  /** How many changes can be undone. */
  readonly depth: number;
  readonly hasFocus: boolean;
  move(direction: Direction): void;
}

export type Direction = "undo" | "redo";

export class History {
  /** When each change of a track was last made or taken back. Equal times make one step. */
  readonly #times = new WeakMap<Track, number[]>();
  #now = 1;

  constructor(private readonly onEdit: () => void) {}

  /** Notes that a track's last change is new, or has grown. */
  record(track: Track): void {
    this.#timesOf(track).splice(track.depth - 1, Infinity, this.#now);
    this.#edited();
  }

  /** Takes the next step of the `focused` track, or without one the latest step of any. */
  move(direction: Direction, tracks: Track[], focused?: Track): void {
    const index = (track: Track): number => track.depth - (direction === "undo" ? 1 : 0);
    const time = (track: Track): number => this.#timesOf(track)[index(track)] ?? 0;
    const step = Math.max(...(focused ? [focused] : tracks).map(time));
    if (step === 0) return;
    for (const track of tracks.filter((it) => time(it) === step)) {
      this.#timesOf(track)[index(track)] = this.#now;
      track.move(direction);
    }
    this.#edited();
  }

  /** The time moves on once the running script ends, so all that one press changes is one step. */
  #edited(): void {
    queueMicrotask(() => this.#now++);
    this.onEdit();
  }

  #timesOf(track: Track): number[] {
    const times = this.#times.get(track) ?? [];
    this.#times.set(track, times);
    return times;
  }
}

/** What a key asks of the history, if anything. */
export function directionOf(event: KeyboardEvent): Direction | undefined {
  if (event.altKey || !(event.ctrlKey || event.metaKey)) return undefined;
  // A layout without Latin letters has the shortcuts where a Latin one has the letters.
  const key = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", "");
  if (key.toLowerCase() === "z") return event.shiftKey ? "redo" : "undo";
  return key.toLowerCase() === "y" && event.ctrlKey && !event.shiftKey ? "redo" : undefined;
}
