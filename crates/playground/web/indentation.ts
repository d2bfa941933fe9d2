// Keeps YAML's nesting visible when a line wraps, and goes on with it when Enter is pressed.

import { type IndentContext, indentService } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";

/** What comes before a line's key: spaces, and the dashes of list items. */
const LEAD = /^ *(- +)*/;
const OPENS_BLOCK = /:( +[&!]\S+)*( +[|>][-+]?)? *$/;
const HAS_KEY = /^[^[{]*:( |$)/;
const STEP = 2;

/** The rest of a wrapped line starts further in than its key, and than any child of it would. */
export function hangingStyle(line: string): string {
  const width = `min(${leadOf(line).length + 2 * STEP}ch, 55vw)`;
  // Breaking between words would move a long key to the next row, away from its indentation.
  return `padding-left: calc(6px + ${width}); text-indent: calc(-1 * ${width}); word-break: break-all`;
}

function hanging({ state, viewport }: EditorView): DecorationSet {
  const [first, last] = [state.doc.lineAt(viewport.from), state.doc.lineAt(viewport.to)];
  const lines = Array.from({ length: last.number - first.number + 1 }, (_, index) => {
    const { from, text } = state.doc.line(first.number + index);
    return Decoration.line({ attributes: { style: hangingStyle(text) } }).range(from);
  });
  return Decoration.set(lines);
}

/** A new line goes under an open key, beside a finished one, or else beside the line before it. */
function indentAt(context: IndentContext, position: number): number | null {
  const text = context.lineAt(position, -1).text.replace(/(^| )#.*/, "");
  if (context.simulatedBreak !== position || text.trim() === "") return null;
  if (OPENS_BLOCK.test(text)) return leadOf(text).length + STEP;
  return HAS_KEY.test(text) ? leadOf(text).length : null;
}

function leadOf(text: string): string {
  return LEAD.exec(text)?.[0] ?? "";
}

export const indentation: Extension = [
  // Scrolling sideways would hide the keys, above all on a phone.
  EditorView.lineWrapping,
  EditorView.decorations.of(hanging),
  indentService.of(indentAt),
];
