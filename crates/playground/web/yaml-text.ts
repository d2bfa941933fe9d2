// Writes YAML that kubectl and Helm read back as the same value.

import { Document, isScalar, Scalar, visit } from "yaml";
import { isMap, type Json } from "./engine.ts";

/** kubectl reads more spellings as numbers than either YAML version has. */
const MAY_BE_NUMBER = /^[-+.\d]/;
const NOT_PLAIN_ASCII = /[^ -~]/;
/** Line breaks to YAML 1.1, or not allowed in it, and yet left alone in JSON's strings. */
const NEEDS_ESCAPE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** Block style, with each list of scalars on one line. It has no final line break. */
export function toYaml(value: Json): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Seq(_, list): void {
      list.flow = list.items.every(isScalar);
    },
    Scalar(_, scalar): void {
      const text = scalar.value;
      if (typeof text === "string" && (MAY_BE_NUMBER.test(text) || NOT_PLAIN_ASCII.test(text))) {
        scalar.type = Scalar.QUOTE_DOUBLE;
      }
    },
  });
  const style = { lineWidth: 0, flowCollectionPadding: false, doubleQuotedAsJSON: true };
  return escaped(document.toString(style).trimEnd());
}

/** One line that is both JSON and YAML. */
export function toFlow(value: Json): string {
  return escaped(JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", "));
}

export function indent(text: string, columns: number): string {
  const lines = text.split("\n");
  return lines.map((line) => line && " ".repeat(columns) + line).join("\n");
}

/** Whether two values are equal, whatever the order of their keys. */
export function isSame(one: Json | undefined, other: Json): boolean {
  return JSON.stringify(one, sortKeys) === JSON.stringify(other, sortKeys);
}

export function withSortedKeys(value: Json): Json {
  return JSON.parse(JSON.stringify(value, sortKeys));
}

function sortKeys(_: string, value: Json): Json {
  if (!isMap(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)));
}

function escaped(text: string): string {
  const code = (character: string): string => character.charCodeAt(0).toString(16);
  return text.replace(NEEDS_ESCAPE, (character) => `\\u${code(character).padStart(4, "0")}`);
}
