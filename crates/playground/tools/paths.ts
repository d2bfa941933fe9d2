// Where things are, for the build, the tests and the benchmark.

import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const CRATE: string = resolve(fileURLToPath(import.meta.url), "../..");
export const REPOSITORY: string = resolve(CRATE, "../..");
export const OUTPUT: string = join(REPOSITORY, "dist/playground");
export const PAGE: string = join(OUTPUT, "index.html");
