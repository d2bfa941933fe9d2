// Pieces of CEL, as the chart's _cel.tpl makes them. Users' text enters only as JSON strings.

export type Requirement = { key: string; operator: string; values?: string[] };

export interface Selector {
  matchLabels?: Record<string, string> | null;
  matchExpressions?: Requirement[] | null;
}

export type Patterns = string[] | null | undefined;

export function isGlob(pattern: string): boolean {
  return /[*?]/.test(pattern);
}

export function all(tests: string[]): string {
  return `(${tests.join(" && ") || "true"})`;
}

export function any(tests: string[]): string {
  return `(${tests.join(" || ") || "false"})`;
}

/** The test, if the setting is given and not empty. */
export function when<Setting extends string | object>(
  setting: Setting | null | undefined,
  test: (setting: Setting) => string,
): string[] {
  return setting && Object.keys(setting).length > 0 ? [test(setting)] : [];
}

/** Escaped as Helm's toJson does it. */
export function literal(value: string | string[]): string {
  const code = (character: string): string => character.charCodeAt(0).toString(16).padStart(4, "0");
  return JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, (it) => `\\u${code(it)}`);
}

export function matches(subject: string, patterns: string[]): string {
  const toRegex = (glob: string): string =>
    glob
      .replace(/[\\.+()|[\]{}^$]/g, "\\$&")
      .replaceAll("*", ".*")
      .replaceAll("?", ".");
  const exact = patterns.filter((pattern) => !isGlob(pattern));
  const regexes = patterns.filter(isGlob).map(toRegex);
  return any([
    ...when(exact, () => `${subject} in ${literal(exact)}`),
    ...when(regexes, () => `${subject}.matches(${literal(`(?s)^(?:${regexes.join("|")})$`)})`),
  ]);
}

export function isKind({ group, kind }: { group: string; kind: string }): string {
  return all([matches("request.kind.group", [group]), matches("request.kind.kind", [kind])]);
}

export function nameOf(object: string): string {
  return `(has(${object}.metadata.name) ? ${object}.metadata.name : "")`;
}

export function namespaceOf(object: string): string {
  const ofRequest = `(has(request.namespace) ? request.namespace : "")`;
  return `(has(${object}.metadata.namespace) ? ${object}.metadata.namespace : ${ofRequest})`;
}

/** Whether labels or annotations hold a key, with one of the values if any are given. */
export function hasEntry(map: string, key: string, values?: string[]): string {
  const withValue = when(values, (it) => `${map}[${literal(key)}] in ${literal(it)}`);
  return all([`has(${map})`, `${literal(key)} in ${map}`, ...withValue]);
}

/** A selector without matchLabels, which Kubewarden discards. */
export function requirements({ matchLabels, matchExpressions }: Selector): Requirement[] {
  const labels = Object.entries(matchLabels ?? {}).sort(([one], [other]) => (one < other ? -1 : 1));
  return [
    ...labels.map(([key, value]) => ({ key, operator: "In", values: [value] })),
    ...(matchExpressions ?? []).map(({ values, ...rest }) =>
      values?.length ? { ...rest, values } : rest,
    ),
  ];
}

export function isSelected(object: string, selector: Selector): string {
  const test = ({ key, operator, values }: Requirement): string => {
    const not = ["NotIn", "DoesNotExist"].includes(operator) ? "!" : "";
    return not + hasEntry(`${object}.metadata.labels`, key, values);
  };
  return all(requirements(selector).map(test));
}

export function isRequester(users: Patterns, groups: Patterns): string {
  const [name, list] = ["request.userInfo.username", "request.userInfo.groups"];
  return any([
    ...when(users, (it) => `has(${name}) && ${matches(name, it)}`),
    ...when(groups, (it) => `has(${list}) && ${list}.exists(group, ${matches("group", it)})`),
  ]);
}
