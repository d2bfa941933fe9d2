// Builds and finds elements. Strings always become text nodes, never markup.

type Child = Node | string | false | null | undefined;

export function element(tag: string, className: string, ...children: Child[]): HTMLElement {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) if (child) made.append(child);
  return made;
}

export function button(className: string, text: string, action: () => void): HTMLElement {
  return onPress(element("button", className, text), action);
}

/** The second half of a double click is left out, since it can land on another button, unseen. */
export function onPress(button: HTMLElement, action: () => void): HTMLElement {
  button.addEventListener("click", (event) => event.detail < 2 && action());
  return button;
}

export function byId<Kind extends HTMLElement = HTMLElement>(id: string): Kind {
  const found = document.querySelector<Kind>(`#${id}`);
  if (!found) throw new Error(`The page has no #${id}.`);
  return found;
}

export function setOptions(select: HTMLSelectElement, words: Iterable<string>): void {
  select.replaceChildren(...Array.from(words, (word) => new Option(word)));
}

/** Such as `2 errors`. Empty for none. */
export function counted(number: number, one: string, many = one): string {
  return number === 0 ? "" : `${number} ${number === 1 ? one : many}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Shows a problem at the top of the page. An empty one clears it. */
export function tell(problem: unknown): void {
  byId("notice").textContent = messageOf(problem);
}
