// Draws Markdown from markdown-it's tokens. Model output only ever becomes text nodes and the elements listed here.
import MarkdownIt, { type Token } from "markdown-it";
import { copyButton, element, setChildren } from "./dom.ts";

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

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true, maxNesting: 40 });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // main.py is a file, not a site in Paraguay

// A download of their own, and plain text will do if it fails. Once here, they colour a block before it is painted.
let grammars: Promise<typeof import("./highlight.ts")> | undefined;

function link(address: unknown): HTMLElement {
  if (typeof address !== "string" || !/^(https?:\/\/|mailto:)/i.test(address)) return element("span");
  return element("a", { href: address, title: address, target: "_blank", rel: "noopener noreferrer nofollow" });
}

function container(token: Token): HTMLElement {
  if (token.tag === "a") return link(token.attrGet("href"));
  if (token.hidden) return element("span");
  const node = element(HEADINGS[token.tag] ?? TAGS.find((tag) => tag === token.tag) ?? "span");
  if (node instanceof HTMLOListElement) node.start = Number(token.attrGet("start") ?? 1);
  if (node instanceof HTMLTableElement) node.tabIndex = 0; // it scrolls sideways
  const alignment = /center|right/.exec(String(token.attrGet("style")));
  if (alignment) node.className = alignment[0];
  return node;
}

function codeBlock(token: Token): HTMLElement {
  const text = token.content.replace(/\n$/, "");
  const language = /^[\w+#.-]{1,24}/.exec(token.info.trim())?.[0] ?? "";
  const code = element("code", {}, text);
  if (language && text.length <= LONGEST_HIGHLIGHT) {
    (grammars ??= import("./highlight.ts"))
      .then(({ highlight }) => {
        highlight(code, language);
      })
      .catch(() => undefined);
  }
  const copy = copyButton("Copy code", () => text);
  const bar = element("div", { class: "code-bar" }, element("span", {}, language), copy);
  return element("div", { class: "code" }, bar, element("pre", { tabindex: "0" }, code));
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
    case "softbreak":
    case "hardbreak":
      return element("br");
    case "hr":
      return element("hr");
    case "image": {
      const node = link(token.attrGet("src"));
      node.append(token.content ? `[image: ${token.content}]` : "[image]");
      return node;
    }
    default:
      return token.content;
  }
}

function draw(tokens: readonly Token[]): DocumentFragment {
  const root = document.createDocumentFragment();
  const open: HTMLElement[] = [];
  let skipped = 0; // emphasis nests without limit, and browsers crash on very deep trees
  for (const token of tokens) {
    const parent = open.at(-1) ?? root;
    if (token.nesting === 0) parent.append(leaf(token));
    else if (skipped > 0 || (token.nesting === 1 && open.length >= 64)) skipped += token.nesting;
    else if (token.nesting === 1) open.push(parent.appendChild(container(token)));
    else open.pop();
  }
  return root;
}

function topLevelBlocks(tokens: readonly Token[]): Token[][] {
  const blocks: Token[][] = [];
  let depth = 0;
  for (const token of tokens) {
    if (depth === 0) blocks.push([]);
    blocks.at(-1)?.push(token);
    depth += token.nesting;
  }
  return blocks;
}

/** Shows a growing text, and redraws only the blocks that changed, so that the reader can select and copy meanwhile. */
export class MarkdownView {
  readonly node = element("div", { class: "markdown" });
  #text = "";
  #references = "";
  #blocks: { key: string; node: Element }[] = [];

  show(text: string): void {
    if (text === this.#text) return;
    this.#text = text;
    const environment = {};
    const tokens = parser.parse(text, environment);
    const lines = text.split(/\r\n?|\n/);
    const references = JSON.stringify(environment); // a late definition turns earlier text into a link
    this.#blocks = topLevelBlocks(tokens).map((block, index) => {
      const key = lines.slice(...(block[0]?.map ?? [0, 0])).join("\n");
      const drawn = this.#blocks[index];
      if (drawn?.key === key && references === this.#references) return drawn;
      return { key, node: draw(block).firstElementChild ?? element("p") };
    });
    this.#references = references;
    setChildren(
      this.node,
      this.#blocks.map((block) => block.node),
    );
  }
}
