// Edits the settings by inserting text, so that comments and formatting stay as they are.

import { ChangeSet, Text } from "@codemirror/state";
import type { Pair, ParsedNode, YAMLMap, YAMLSeq } from "yaml";
import { isCollection, isMap, isPair, isScalar, isSeq, parseDocument } from "yaml";
import { type Json, type JsonObject, readMap } from "./engine.ts";
import { indent, isSame, toFlow, toYaml } from "./yaml-text.ts";

export interface Change {
  from: number;
  to?: number;
  insert: string;
}

type Entry = Pair<ParsedNode, ParsedNode | null>;

/** Sets a key at the top of the settings to a word. */
export function setKey(text: string, key: string, word: string): Change[] {
  const { settings, root, entry } = find(text, key);
  const changes = entry ? replaceWord(text, entry, word) : addKey(text, root, key, word);
  return verified(text, changes, { ...settings, [key]: word }, key);
}

/** Appends to the settings' `exceptions`. */
export function addExceptions(text: string, added: JsonObject[]): Change[] {
  const key = "exceptions";
  const { settings, root, entry } = find(text, key);
  const changes =
    root && entry ? extendList(text, root, entry, added) : addKey(text, root, key, added);
  const present = Array.isArray(settings[key]) ? settings[key] : [];
  return verified(text, changes, { ...settings, [key]: [...present, ...added] }, key);
}

export function applied(text: string, changes: Change[]): string {
  return ChangeSet.of(changes, text.length)
    .apply(Text.of(text.split("\n")))
    .toString();
}

function find(
  text: string,
  key: string,
): { settings: JsonObject; root: ParsedNode | null; entry: Entry | undefined } {
  const settings = readMap(text);
  if (!settings) throw new Error("Fix the settings first: they are not a YAML map.");
  const root = parseDocument(text, { uniqueKeys: false }).contents;
  const entries = isMap(root) ? root.items : [];
  const entry = entries.findLast((it) => isScalar(it.key) && it.key.value === key);
  return { settings, root, entry };
}

/** An anchor or a merge key can make an insertion mean something else. Then none is made. */
function verified(text: string, changes: Change[], expected: JsonObject, key: string): Change[] {
  if (isSame(readMap(applied(text, changes)), expected)) return changes;
  const advice = "Write it out plainly, without an anchor, an alias or a merge key.";
  throw new Error(`"${key}" cannot be edited as it is written. ${advice}`);
}

function replaceWord(text: string, { value }: Entry, word: string): Change[] {
  if (!value) return [];
  const [from, to] = value.range;
  const quote = /^["']/.exec(text.slice(from, to))?.[0] ?? "";
  const before = text[from - 1] === ":" && !quote ? " " : "";
  const after = text[to] === "#" ? " " : "";
  return [{ from, to, insert: before + quote + word + quote + after }];
}

function addKey(text: string, root: ParsedNode | null, key: string, value: Json): Change[] {
  const block = toYaml({ [key]: value });
  if (isMap(root) && root.items.length > 0) {
    return root.flow
      ? appendInFlow(text, root, `${toFlow(key)}: ${toFlow(value)}`)
      : [linesAfter(text, endOf(root), indent(block, columnOf(text, root.range[0])))];
  }
  const lineBreak = text === "" || text.endsWith("\n") ? "" : "\n";
  const appended = { from: text.length, insert: `${lineBreak}${block}\n` };
  if (!root || root.range[0] === root.range[1]) return [appended];
  // What is left is `{}` or a word for null.
  const [from, to] = root.range;
  return from === text.lastIndexOf("\n", from) + 1 && !text.slice(from, to).includes("#")
    ? [{ from, to, insert: block }]
    : [{ from, to: from + 1, insert: `{${toFlow(key)}: ${toFlow(value)}` }];
}

function extendList(text: string, root: ParsedNode, entry: Entry, items: Json[]): Change[] {
  const list = entry.value;
  if (!list) return [];
  const [from, to] = list.range;
  const flowItems = items.map(toFlow).join(", ");
  if (isSeq(list) && list.items.length > 0) {
    return list.flow
      ? appendInFlow(text, list, flowItems)
      : [linesAfter(text, endOf(list), indent(toYaml(items), columnOf(text, from)))];
  }
  if (text.slice(from, to).includes("#")) return [{ from: from + 1, insert: flowItems }];
  if (isMap(root) && root.flow) return [{ from, to, insert: `[${flowItems}]` }];
  const block = indent(toYaml(items), columnOf(text, entry.key.range[0]) + 2);
  const blank = from === to ? 0 : from - text.slice(0, from).replace(/ +$/, "").length;
  return [{ from: from - blank, to, insert: "" }, linesAfter(text, to, block)];
}

/** On a line of its own if the last item ends one, so that a comment there stays with that item. */
function appendInFlow(
  text: string,
  collection: YAMLMap.Parsed | YAMLSeq.Parsed,
  addition: string,
): Change[] {
  const last = collection.items.at(-1) ?? collection;
  const end = endOf(last);
  const rest = /^\s*(,?)\s*(#.*)?$/.exec(text.slice(end, lineEnd(text, end)));
  if (!rest) return [{ from: end, insert: `, ${addition}` }];
  const column = columnOf(text, (isPair(last) ? last.key : last).range[0]);
  const comma = { from: end, insert: rest[1] ? "" : "," };
  return [comma, linesAfter(text, end, indent(addition, column))];
}

/** Where a node's last value ends. Its own range would take in the comments that follow. */
function endOf(node: ParsedNode | Entry): number {
  if (isPair(node)) return endOf(node.value ?? node.key);
  const last = isCollection(node) && !node.flow ? node.items.at(-1) : undefined;
  return last ? endOf(last) : node.range[1];
}

function linesAfter(text: string, offset: number, lines: string): Change {
  // A block scalar ends after its line break.
  const from = text[offset - 1] === "\n" ? offset - 1 : lineEnd(text, offset);
  return { from, insert: `\n${lines}` };
}

function lineEnd(text: string, offset: number): number {
  const end = text.indexOf("\n", offset);
  return end < 0 ? text.length : end;
}

function columnOf(text: string, offset: number): number {
  const before = text.slice(text.lastIndexOf("\n", offset) + 1, offset);
  return before.replace("\ufeff", "").length;
}
