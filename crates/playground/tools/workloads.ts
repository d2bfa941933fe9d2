// Manifests of any size, made of recorded requests.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { REPOSITORY } from "./paths.ts";

/** Quoted for YAML 1.1, which kubectl reads. */
export function toYaml(value: unknown): string {
  return stringify(value, { version: "1.1" }).trimEnd();
}

/** At least `bytes` of Deployments. One in four has findings, or else all of them. */
export function deployments(bytes: number, offenders: "some" | "all" = "some"): string {
  const [typical, unhardened] = ["typical", "unhardened"].map((name) => {
    const path = join(REPOSITORY, `test_data/deployment-create-${name}.json`);
    const { object } = JSON.parse(readFileSync(path, "utf8")).request;
    return toYaml({ ...object, metadata: { name: "NAME", namespace: "shop" } });
  });
  let text = "";
  for (let index = 0; text.length < bytes; index += 1) {
    const template = offenders === "all" || index % 4 === 0 ? unhardened : typical;
    text += `---\n${template?.replace("name: NAME", `name: app-${index}`)}\n`;
  }
  return text;
}
