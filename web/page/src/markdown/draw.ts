// Draws markdown-it's tokens. Model output only ever becomes text nodes, the elements listed here, and Temml's MathML.
import type { Token } from "markdown-it";
import { copyButton } from "../copy.ts";
import { element } from "../dom.ts";

const TAGS = [
  "p",
  "blockquote",
  "ul",
  "ol",
  "li",
  "em",
  "strong",
  "s",
  "table",
  "thead",
  "tbody",
  "tr",
  "th",
  "td",
] as const;
// A reply's headings rank below the page's and the message's own.
const HEADINGS: Record<string, "h3" | "h4" | "h5"> = { h1: "h3", h2: "h3", h3: "h4", h4: "h5", h5: "h5", h6: "h5" };
const LONGEST_HIGHLIGHT = 20_000;

/** Tells, with "arrive", that drawing again would now give more than plain text. */
export const libraries = new EventTarget();

/** A download of its own, begun by the first call. Plain text will do until it is here, and if it fails. */
function onFirstNeed<Library>(load: () => Promise<Library>): () => Library | undefined {
  let library: Library | undefined;
  let loading: Promise<unknown> | undefined;
  const take = (loaded: Library) => {
    library = loaded;
    libraries.dispatchEvent(new Event("arrive"));
  };
  return () => {
    loading ??= load().then(take, () => undefined);
    return library;
  };
}

const highlighter = onFirstNeed(() => import("./highlight.ts"));
const typesetter = onFirstNeed(() => import("./typeset.ts"));

function link(token: Token, address: unknown): HTMLElement {
  if (typeof address !== "string" || !/^(https?:\/\/|mailto:)/i.test(address)) return element("span");
  const title = [address, token.attrGet("title")].filter(Boolean).join("\n");
  return element("a", { href: address, title, target: "_blank", rel: "noopener noreferrer nofollow" });
}

// As written: "1989." after "1969." is no 1970, and "- 3" may be a subtraction.
function markItem(item: HTMLElement, list: HTMLElement, { info: number, markup }: Token): void {
  if (markup !== "*") item.style.listStyleType = JSON.stringify(`${number}${markup.replace("-", "–")} `);
  const digits = Math.max(number.length, Number(list.style.getPropertyValue("--digits")));
  if (digits > 2) list.style.setProperty("--digits", String(digits));
}

function container(token: Token, parent: Node): HTMLElement {
  if (token.tag === "a") return link(token, token.attrGet("href"));
  if (token.hidden) return element("span", { class: "tight" });
  const node = element(HEADINGS[token.tag] ?? TAGS.find((tag) => tag === token.tag) ?? "span");
  if (node instanceof HTMLOListElement) node.start = Number(token.attrGet("start") ?? 1);
  if (node instanceof HTMLLIElement && parent instanceof HTMLElement) markItem(node, parent, token);
  if (node instanceof HTMLTableElement) node.tabIndex = 0; // it scrolls sideways
  const alignment = /center|right/.exec(String(token.attrGet("style")));
  if (alignment) node.className = alignment[0];
  return node;
}

function codeBlock(token: Token): HTMLElement {
  const text = token.content.replace(/\n$/, "");
  const label = token.info.trim();
  const language = /^[\w+#.-]{1,24}/.exec(label)?.[0];
  const code = element("code", {}, text);
  if (language && text.length <= LONGEST_HIGHLIGHT) highlighter()?.highlight(code, language);
  // The button outlives this drawing, so it reads the block as it then is.
  const copy = copyButton("Copy code", () => copy.closest(".code")?.querySelector("pre")?.textContent ?? "");
  const bar = element("div", { class: "code-bar" }, element("span", {}, label), copy);
  return element("div", { class: "code" }, bar, element("pre", { tabindex: "0" }, code));
}

function formula({ content, markup, info }: Token): HTMLElement {
  const isDisplay = info === "display";
  const node = typesetter()?.typeset(content, isDisplay) ?? element("span", {}, markup);
  node.className = isDisplay ? "formula display" : "formula";
  if (isDisplay) node.tabIndex = 0; // it scrolls sideways
  return node;
}

function leaf(token: Token): Node | string {
  switch (token.type) {
    case "inline":
      return draw(token.children ?? []);
    case "fence":
    case "code_block":
      return codeBlock(token);
    case "code_inline":
      return element("code", {}, token.content);
    case "formula":
      return formula(token);
    case "softbreak":
    case "hardbreak":
      return element("br");
    case "hr":
      return element("hr");
    case "image": {
      const node = link(token, token.attrGet("src"));
      node.append(token.content ? `[image: ${token.content}]` : "[image]");
      return node;
    }
    default:
      return token.content;
  }
}

export function draw(tokens: readonly Token[]): DocumentFragment {
  const root = document.createDocumentFragment();
  const open: HTMLElement[] = [];
  let skipped = 0; // emphasis nests without limit, and browsers crash on very deep trees
  for (const token of tokens) {
    const parent = open.at(-1) ?? root;
    if (token.nesting === 0) parent.append(leaf(token));
    else if (skipped > 0 || (token.nesting === 1 && open.length >= 64)) skipped += token.nesting;
    else if (token.nesting === 1) open.push(parent.appendChild(container(token, parent)));
    else open.pop();
  }
  return root;
}
