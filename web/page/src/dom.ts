// The page builds every element through these helpers, and never parses a string as HTML.

type Child = Node | string | false | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child !== false && child !== undefined));
  return node;
}

export function byId<Type extends HTMLElement>(id: string, type: new () => Type): Type {
  const node = document.getElementById(id);
  if (!(node instanceof type)) throw new Error(`index.html has no ${type.name} with the id ${id}`);
  return node;
}

/** One of the symbols in index.html. */
export function icon(name: string): SVGElement {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const use = document.createElementNS("http://www.w3.org/2000/svg", "use");
  use.setAttribute("href", `#icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.append(use);
  return svg;
}

export function button(attributes: Record<string, string>, action: () => unknown, ...children: Child[]) {
  const node = element("button", { type: "button", ...attributes }, ...children);
  node.addEventListener("click", () => void action());
  return node;
}

/** `key` tells apart buttons that may have the same label. */
export function iconButton(name: string, label: string, action: () => unknown, key?: string): HTMLButtonElement {
  const attributes = { class: "icon", "aria-label": label, title: label, ...(key && { "data-key": `${name} ${key}` }) };
  return button(attributes, action, icon(name));
}

export function onClick(id: string, action: () => unknown): void {
  byId(id, HTMLElement).addEventListener("click", () => void action());
}

export function onSubmit(form: HTMLFormElement, action: () => unknown): void {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

/** Enter submits and Shift+Enter breaks the line, except on touch keyboards, which have no Shift+Enter. */
export function submitOnEnter(field: HTMLTextAreaElement): void {
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || isTouchScreen()) return;
    event.preventDefault();
    field.form?.requestSubmit();
  });
}

export function isTouchScreen(): boolean {
  return matchMedia("(pointer: coarse)").matches;
}

export function focusMessageBox(): void {
  if (!isTouchScreen()) byId("message", HTMLElement).focus(); // on a phone, the keyboard would cover the chat
}

export function fitHeight(field: HTMLTextAreaElement): void {
  field.style.height = "auto";
  field.style.height = `${String(field.scrollHeight)}px`;
}

/** Replaces the children, and leaves alone those that stay, so that they keep their focus and selection. */
export function setChildren(parent: Element, children: readonly Element[]): void {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** What a control is known by from one drawing to the next. */
export function nameOf(control: Element): string | null {
  return control.getAttribute("data-key") ?? control.getAttribute("aria-label");
}

/** Runs `redraw`, then returns the focus to the control of the same name, or else to the row that took its place. */
export function keepingFocus(parent: Element, redraw: () => void): void {
  const focused = document.activeElement;
  const place = [...parent.children].findIndex((child) => child.contains(focused));
  redraw();
  if (place < 0 || !focused || focused.isConnected) return;
  const namesake = [...parent.querySelectorAll("button")].find((node) => nameOf(node) === nameOf(focused));
  const rows = [...parent.children];
  const nearest = [...rows.slice(place), ...rows.slice(0, place).reverse()].find((row) => row.querySelector("button"));
  (namesake ?? nearest?.querySelector("button"))?.focus();
}

/** Tells screen readers. */
export function announce(text: string): void {
  byId("announcer", HTMLElement).replaceChildren(element("p", {}, text));
}

/** Calls `action` with what the user picks in a hidden file input. */
export function onFiles(id: string, action: (files: File[]) => unknown): HTMLInputElement {
  const input = byId(id, HTMLInputElement);
  input.addEventListener("change", () => {
    const files = [...(input.files ?? [])];
    input.value = "";
    if (files.length > 0) action(files);
  });
  return input;
}

export function download(name: string, file: Blob): void {
  const url = URL.createObjectURL(file);
  element("a", { href: url, download: name }).click();
  setTimeout(() => {
    URL.revokeObjectURL(url);
  }, 60_000);
}
