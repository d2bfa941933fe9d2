// Builds the page as one file, which works from file:// since it has nothing to fetch.

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { licences } from "./licences.ts";
import { CRATE, OUTPUT, PAGE } from "./paths.ts";

function bundle(entry: string): { text: string; inputs: string[] } {
  const { outputFiles, metafile } = buildSync({
    absWorkingDir: CRATE,
    entryPoints: [entry],
    loader: { ".gz": "binary", ".yaml": "text" },
    format: "iife",
    target: "es2022",
    bundle: true,
    minify: true,
    metafile: true,
    write: false,
  });
  const text = outputFiles.map((file) => file.text).join("");
  // It would change where the HTML parser ends the element.
  if (/<!--/.test(text)) throw new Error(`The bundle of ${entry} cannot be inlined.`);
  return { text, inputs: Object.keys(metafile.inputs) };
}

function hashOf(text: string): string {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}

// Compressed before it becomes base64, which hides its repetitions from a server's compression.
const engine = join(CRATE, "bindings/engine_bg.wasm");
writeFileSync(`${engine}.gz`, gzipSync(readFileSync(engine), { level: 9 }));

const script = bundle("web/main.ts");
const style = bundle("web/style.css");
const policy = [
  "default-src 'none'",
  `script-src ${hashOf(script.text)} 'wasm-unsafe-eval'`,
  `style-src ${hashOf(style.text)}`,
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "require-trusted-types-for 'script'",
];
const parts: Record<string, string> = {
  policy: `<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">`,
  style: `<style>${style.text}</style>`,
  script: `<script>${script.text}</script>`,
};
const template = readFileSync(join(CRATE, "web/index.html"), "utf8");
const page = template.replace(/<!-- (\w+) -->/g, (comment, name: string) => parts[name] ?? comment);

mkdirSync(OUTPUT, { recursive: true });
writeFileSync(PAGE, page);
writeFileSync(join(OUTPUT, "LICENSES.txt"), licences(script.inputs));
