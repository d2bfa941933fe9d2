// A YAML editor that marks places.

import * as commands from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { type Diagnostic, lintGutter, lintKeymap, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Extension, type Line, type SelectionRange } from "@codemirror/state";
import type { ViewUpdate } from "@codemirror/view";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { appearance } from "./appearance.ts";
import { byId } from "./dom.ts";
import type { Pane, Position } from "./engine.ts";
import type { Direction, History, Track } from "./history.ts";
import { indentation } from "./indentation.ts";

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

export class Editor implements Track {
  readonly #root: ShadowRoot;
  readonly #extensions: Extension;
  readonly #view: EditorView;
  #isSubstituting = false;

  /** Tab is left to the browser, so that the keyboard can always leave the editor. */
  constructor(pane: Pane, text: string, history: History) {
    const host = byId(pane);
    // In a shadow root CodeMirror adds no <style>, which the content security policy would refuse.
    this.#root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
    const onUpdate = ({ docChanged, transactions }: ViewUpdate): void => {
      const isNew = !transactions.some((it) => it.isUserEvent("undo") || it.isUserEvent("redo"));
      if (docChanged && isNew && !this.#isSubstituting) history.record(this);
    };
    this.#extensions = [
      lintGutter(),
      lineNumbers(),
      highlightSpecialChars(),
      commands.history({ minDepth: Infinity }),
      yaml(),
      indentation,
      appearance,
      keymap.of([...commands.defaultKeymap, ...searchKeymap, ...lintKeymap]),
      EditorView.contentAttributes.of({ "aria-label": byId(`${pane}-title`).textContent }),
      EditorView.scrollHandler.of(scrollAlone),
      EditorView.updateListener.of(onUpdate),
    ];
    this.#view = new EditorView({ root: this.#root, doc: text, extensions: this.#extensions });
  }

  get text(): string {
    return this.#view.state.doc.toString();
  }

  get hasFocus(): boolean {
    return this.#root.activeElement === this.#view.contentDOM;
  }

  get depth(): number {
    return commands.undoDepth(this.#view.state);
  }

  move(direction: Direction): void {
    (direction === "undo" ? commands.undo : commands.redo)(this.#view);
  }

  /** Puts this editor in its pane, in place of any other. */
  show(): void {
    this.#root.replaceChildren(this.#view.dom);
  }

  /** Changes the text in a way that one undo takes back, and scrolls to the first difference. */
  replace(text: string): void {
    const [before, after] = [this.text, this.#view.state.toText(text).toString()];
    if (before === after) return;
    const shorter = Math.min(before.length, after.length);
    let [from, kept] = [0, 0];
    while (from < shorter && before[from] === after[from]) from += 1;
    while (from + kept < shorter && before.at(-1 - kept) === after.at(-1 - kept)) kept += 1;
    const insert = after.slice(from, after.length - kept);
    // Undo puts the cursor back where it was, so that is where the change is too.
    this.#view.dispatch({ selection: { anchor: this.#view.state.doc.lineAt(from).from } });
    this.#view.dispatch({
      changes: { from, to: before.length - kept, insert },
      scrollIntoView: true,
      annotations: commands.isolateHistory.of("full"),
    });
  }

  /** Acts as if the last change had given `text`. It does nothing if that would lose a redo. */
  substitute(text: string): void {
    if (commands.redoDepth(this.#view.state) > 0) return;
    this.#isSubstituting = true;
    if (commands.undo(this.#view)) this.replace(text);
    else this.#view.setState(EditorState.create({ doc: text, extensions: this.#extensions }));
    this.#isSubstituting = false;
  }

  /** Replaces all marks. */
  mark(marks: Mark[]): void {
    const offsetOf = this.#offsets();
    const places = new Map<string, Omit<Diagnostic, "message"> & { messages: Set<string> }>();
    for (const { start, end, severity, message } of marks) {
      const from = offsetOf(start);
      const to = Math.max(from, end ? offsetOf(end) : this.#line(start).to);
      const key = `${from} ${to} ${severity}`;
      const place = places.get(key) ?? { from, to, severity, messages: new Set() };
      if (place.messages.size < MOST_MESSAGES) place.messages.add(message);
      places.set(key, place);
    }
    const diagnostics = [...places.values()].map((it) => ({
      ...it,
      message: [...it.messages].join("\n"),
    }));
    this.#view.dispatch(setDiagnostics(this.#view.state, diagnostics));
  }

  /** Puts the cursor at a place. */
  reveal(position: Position): void {
    const anchor = this.#offsets()(position);
    const effects = EditorView.scrollIntoView(anchor, { y: "center" });
    this.#view.focus();
    this.#view.dispatch({ selection: { anchor }, effects });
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

/** When a button changes the text, the editor scrolls, but the page stays at the button. */
function scrollAlone(view: EditorView, { head }: SelectionRange): boolean {
  if (view.dom.matches(":focus-within")) return false;
  view.scrollDOM.scrollTo(0, view.lineBlockAt(head).top - view.defaultLineHeight);
  return true;
}
