// The licences of all that the page holds.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CRATE, REPOSITORY } from "./paths.ts";

const TARGET = "wasm32-unknown-unknown";
const LICENCE_FILE = /^(licen[cs]e|copying|copyright|notice)/i;
const STANDARD_LIBRARY =
  "The Rust standard library is by the Rust Project Developers, under MIT OR Apache-2.0.";

interface Package {
  name: string;
  folder: string;
  /** What its manifest says of its licence, for a package that ships no licence file. */
  declaration?: string;
}

interface CargoMetadata {
  packages: {
    name: string;
    version: string;
    source: string | null;
    manifest_path: string;
    license: string | null;
    authors: string[];
  }[];
}

function npmPackages(bundledFiles: string[]): Package[] {
  const folders = bundledFiles.flatMap(
    (path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  return [...new Set(folders)].sort().map((folder) => ({
    name: folder.replace(/.*node_modules\//, ""),
    folder: join(CRATE, folder),
  }));
}

function cargo(args: string): string {
  const options = { cwd: CRATE, encoding: "utf8", maxBuffer: Infinity } as const;
  return execFileSync("cargo", [...args.split(" "), "--locked", "--quiet"], options);
}

/** The metadata has the whole workspace's features, so the tree says which crates are linked. */
function crates(): Package[] {
  const tree = cargo(`tree --target ${TARGET} --edges normal,no-proc-macro --prefix none`);
  const linked = new Set(tree.split("\n").map((line) => line.split(" ", 2).join(" ")));
  const metadata = cargo(`metadata --format-version 1 --filter-platform ${TARGET}`);
  return (JSON.parse(metadata) as CargoMetadata).packages
    .filter(({ source }) => source !== null)
    .map(({ name, version, manifest_path, license, authors }) => ({
      name: `${name} v${version}`,
      folder: dirname(manifest_path),
      ...(license && {
        declaration: `By ${authors.join(", ") || "its authors"}, under ${license}.`,
      }),
    }))
    .filter(({ name }) => linked.has(name));
}

/** Each text once, under the names of the packages that have it. */
export function licences(bundledFiles: string[]): string {
  const own: Package = { name: "picket", folder: REPOSITORY };
  const holders = new Map<string, string[]>();
  for (const { name, folder, declaration } of [own, ...npmPackages(bundledFiles), ...crates()]) {
    const files = readdirSync(folder).filter((file) => LICENCE_FILE.test(file));
    const texts = files.sort().map((file) => readFileSync(join(folder, file), "utf8").trimEnd());
    if (texts.length === 0 && declaration) texts.push(declaration);
    if (texts.length === 0) throw new Error(`${name} names no licence.`);
    for (const text of texts) holders.set(text, [...(holders.get(text) ?? []), name]);
  }
  const sections = [...holders].map(([text, names]) => `== ${names.join(", ")} ==\n\n${text}`);
  return `${[STANDARD_LIBRARY, ...sections].join("\n\n")}\n`;
}
