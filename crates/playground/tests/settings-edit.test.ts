// Edits keep what the user wrote, in every way of writing it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CRATE } from "../tools/paths.ts";
import { readMap, start } from "../web/engine.ts";
import { addExceptions, applied, setKey } from "../web/settings-edit.ts";
import { toFlow, toYaml } from "../web/yaml-text.ts";

await start(readFileSync(join(CRATE, "bindings/engine_bg.wasm")));

test("an exception is inserted", () => {
  for (const [before, after] of [
    ["", "exceptions:\n  - c: x\n"],
    ["# only\n", "# only\nexceptions:\n  - c: x\n"],
    ["---", "---\nexceptions:\n  - c: x\n"],
    ["{} # none", "exceptions:\n  - c: x # none"],
    ["--- {}", '--- {"exceptions": [{"c": "x"}]}'],
    ["null\n", "exceptions:\n  - c: x\n"],
    ["a:   1 # one\n\n# end\n...\n", "a:   1 # one\nexceptions:\n  - c: x\n\n# end\n...\n"],
    ["\ufeffa: 1", "\ufeffa: 1\nexceptions:\n  - c: x"],
    ["  a:\n    - 1\n", "  a:\n    - 1\n  exceptions:\n    - c: x\n"],
    ["a:\n", "a:\nexceptions:\n  - c: x\n"],
    ["exceptions:\na: 1", "exceptions:\n  - c: x\na: 1"],
    ["exceptions: # soon\n", "exceptions: # soon\n  - c: x\n"],
    ["exceptions: [] # soon\na: 1", "exceptions: # soon\n  - c: x\na: 1"],
    ["exceptions: ~", "exceptions:\n  - c: x"],
    ["exceptions: [ # soon\n  ]", 'exceptions: [{"c": "x"} # soon\n  ]'],
    [
      "'exceptions':\n- c: a # why\n# next\nb: 1",
      "'exceptions':\n- c: a # why\n- c: x\n# next\nb: 1",
    ],
    ["exceptions:\n  - r: |\n      t\n\nb: 1", "exceptions:\n  - r: |\n      t\n  - c: x\n\nb: 1"],
    ["exceptions: &e\n  - &a {c: a}\n  - *a", "exceptions: &e\n  - &a {c: a}\n  - *a\n  - c: x"],
    ["exceptions: [{c: a}] # why", 'exceptions: [{c: a}, {"c": "x"}] # why'],
    ["exceptions: [\n  {c: a}, # why\n  ]", 'exceptions: [\n  {c: a}, # why\n  {"c": "x"}\n  ]'],
    ['{\n  "a": 1\n}', '{\n  "a": 1,\n  "exceptions": [{"c": "x"}]\n}'],
    ['{"exceptions": null}', '{"exceptions": [{"c": "x"}]}'],
  ] as const) {
    assert.equal(applied(before, addExceptions(before, [{ c: "x" }])), after);
  }
});

test("a word is set", () => {
  for (const [before, after] of [
    ["level:  a # why", "level:  b # why"],
    ["level: 'a'", "level: 'b'"],
    ['{"level":"a"}', '{"level":"b"}'],
    ["level:\nx: 1", "level: b\nx: 1"],
    ["level: # why", "level: b # why"],
    ["x: {level: a}\n", "x: {level: a}\nlevel: b\n"],
  ] as const) {
    assert.equal(applied(before, setKey(before, "level", "b")), after);
  }
});

test("an edit that would change something else is refused", () => {
  assert.throws(() => setKey("level: &a a\nother: *a", "level", "b"), /"level" cannot be edited/);
  const merged = "<<: {exceptions: [{c: a}]}";
  assert.throws(() => addExceptions(merged, [{ c: "x" }]), /"exceptions" cannot be edited/);
  assert.throws(() => addExceptions("a: [", [{ c: "x" }]), /Fix the settings first/);
});

test("any string is written so that it stays that string", () => {
  const words = "y No off null ~ 0644 0X1F 1_0 1e3 .5 12:30 2027-01-01 * &a !b #c a,b [ } << = %";
  const odd = [
    "",
    " a",
    "a: b",
    "a #b",
    "a\nb",
    "a,\n b",
    "\u0085\u2028\ufeff\x7f\0",
    "🙂",
    "'\"\\",
  ];
  for (const text of [...words.split(" "), ...odd]) {
    const value = { list: [text, null], plain: text };
    assert.deepEqual(readMap(toYaml(value)), value, toYaml(value));
    assert.deepEqual(readMap(toFlow(value)), value, toFlow(value));
  }
});
