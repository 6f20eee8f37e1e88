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

export function iconButton(name: string, label: string, action: () => unknown): HTMLButtonElement {
  return button({ class: "icon", "aria-label": label, title: label }, action, icon(name));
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

function isTouchScreen(): boolean {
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

/** Runs `redraw`, then returns the focus to the control in `parent` that has the same name as before. */
export function keepingFocus(parent: Element, redraw: () => void): void {
  const nameOf = (node: Element) => node.getAttribute("data-key") ?? node.getAttribute("aria-label");
  const focused = document.activeElement;
  const name = focused && parent.contains(focused) ? nameOf(focused) : null;
  redraw();
  if (name === null || focused?.isConnected) return;
  [...parent.querySelectorAll<HTMLElement>("a, button")].find((node) => nameOf(node) === name)?.focus();
}

/** Tells screen readers. */
export function announce(text: string): void {
  byId("announcer", HTMLElement).replaceChildren(element("p", {}, text));
}

export function copyButton(label: string, text: () => string): HTMLButtonElement {
  const node = iconButton("copy", label, async () => {
    const copied =
      isSecureContext &&
      (await navigator.clipboard.writeText(text()).then(
        () => true,
        () => false,
      ));
    announce(copied ? "Copied" : "The browser did not allow copying");
    node.replaceChildren(icon(copied ? "check" : "close"));
    setTimeout(() => {
      node.replaceChildren(icon("copy"));
    }, 1500);
  });
  return node;
}

export function download(name: string, text: string): void {
  const url = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  element("a", { href: url, download: name }).click();
  setTimeout(() => {
    URL.revokeObjectURL(url);
  }, 60_000);
}
