// A YAML editor that marks places.

import { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, lintGutter, lintKeymap, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import type { Extension, Line } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { Position } from "./engine.ts";
import type { Change } from "./settings-edit.ts";

export interface Mark {
  start: Position;
  /** Without one, the mark takes the rest of the line. */
  end?: Position;
  severity: Diagnostic["severity"];
  message: string;
}

/** Marks at one place are joined, and this many of their messages are shown. */
const MOST_MESSAGES = 20;
const SURROGATE_PAIR = /[\ud800-\udbff][\udc00-\udfff]/g;

const wavy = (color: string): Record<string, string> => ({
  backgroundImage: "none",
  backgroundColor: `color-mix(in srgb, var(${color}) 13%, transparent)`,
  textDecoration: `underline wavy var(${color}) 1px`,
  textUnderlineOffset: "3px",
});

/** The colours are the page's variables, so one theme serves light and dark. */
const appearance: Extension = [
  EditorView.theme({
    "&": { height: "100%", fontSize: "0.8125rem" },
    "&.cm-focused": { outline: "none" },
    ".cm-scroller": { fontFamily: "var(--monospace)", lineHeight: "1.5" },
    ".cm-content": { caretColor: "var(--text)" },
    ".cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none" },
    ".cm-tooltip, .cm-panels": { background: "var(--page)", color: "var(--text)" },
    ".cm-tooltip": { maxWidth: "min(36rem, 90vw)", overflowWrap: "anywhere" },
    ".cm-button, .cm-textfield": { background: "var(--surface)", color: "var(--text)" },
    ".cm-lintRange-error": wavy("--denied"),
    ".cm-lintRange-warning": wavy("--warned"),
    ".cm-lintRange-info": wavy("--accent"),
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, color: "var(--accent)" },
      { tag: tags.string, color: "var(--allowed)" },
      { tag: [tags.comment, tags.meta], color: "var(--muted)" },
    ]),
  ),
];

export class Editor {
  readonly #view: EditorView;

  /** Tab is left to the browser, so that the keyboard can always leave the editor. */
  constructor(host: HTMLElement, label: string, onChange: () => void) {
    // In a shadow root CodeMirror adds no <style>, which the content security policy would refuse.
    const root = host.attachShadow({ mode: "open" });
    const extensions = [
      lintGutter(),
      lineNumbers(),
      highlightSpecialChars(),
      history(),
      yaml(),
      appearance,
      keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap, ...lintKeymap]),
      EditorView.contentAttributes.of({ "aria-label": label }),
      EditorView.updateListener.of((update) => update.docChanged && onChange()),
    ];
    this.#view = new EditorView({ parent: root, root, extensions });
  }

  get text(): string {
    return this.#view.state.doc.toString();
  }

  set text(insert: string) {
    if (insert === this.text) return;
    this.#view.dispatch({
      changes: { from: 0, to: this.#view.state.doc.length, insert },
      selection: { anchor: 0 },
      scrollIntoView: this.#view.scrollDOM.scrollTop > 0,
      annotations: isolateHistory.of("full"),
    });
  }

  /** Makes changes that one undo takes back, and scrolls the editor to them. */
  edit(edits: Change[]): void {
    const changes = this.#view.state.changes(edits);
    const end = changes.mapPos(edits.at(-1)?.from ?? 0, 1);
    this.#view.dispatch({
      changes,
      selection: { anchor: end },
      scrollIntoView: true,
      annotations: isolateHistory.of("full"),
    });
  }

  /** Replaces all marks. */
  mark(marks: Mark[]): void {
    const offsetOf = this.#offsets();
    const places = new Map<string, { diagnostic: Diagnostic; messages: Set<string> }>();
    for (const { start, end, severity, message } of marks) {
      const from = offsetOf(start);
      const to = end ? offsetOf(end) : this.#line(start).to;
      const key = `${from} ${to} ${severity}`;
      const diagnostic = { from, to: Math.max(from, to), severity, message };
      const place = places.get(key) ?? { diagnostic, messages: new Set() };
      if (place.messages.size < MOST_MESSAGES) place.messages.add(message);
      places.set(key, place);
    }
    const diagnostics = [...places.values()].map(({ diagnostic, messages }) => ({
      ...diagnostic,
      message: [...messages].join("\n"),
    }));
    this.#view.dispatch(setDiagnostics(this.#view.state, diagnostics));
  }

  /** Puts the cursor at a place. */
  reveal(position: Position): void {
    const anchor = this.#offsets()(position);
    const effects = EditorView.scrollIntoView(anchor, { y: "center" });
    this.#view.dispatch({ selection: { anchor }, effects });
    this.#view.focus();
  }

  #line({ line }: Position): Line {
    const { doc } = this.#view.state;
    return doc.line(Math.min(line, doc.lines));
  }

  /** Turns code points into UTF-16 offsets, scanning each line once: JSON can be all one line. */
  #offsets(): (position: Position) => number {
    const pairs = new Map<number, number[]>();
    return (position) => {
      const line = this.#line(position);
      const starts =
        pairs.get(line.number) ?? Array.from(line.text.matchAll(SURROGATE_PAIR), (it) => it.index);
      pairs.set(line.number, starts);
      let offset = position.column - 1;
      for (const start of starts) {
        if (start >= offset) break;
        offset += 1;
      }
      return Math.min(line.from + offset, line.to);
    };
  }
}
