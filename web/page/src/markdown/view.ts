import type { Token } from "markdown-it";
import { element, setChildren } from "../dom.ts";
import { draw } from "./draw.ts";
import { parseMarkdown } from "./parser.ts";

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

/** Makes `shown` look like `fresh` and returns it, or returns `fresh` if they differ at the top. */
function patch<Part extends Node>(shown: Part | undefined, fresh: Part): Part {
  if (shown instanceof Text && fresh instanceof Text && fresh.data.startsWith(shown.data)) {
    shown.appendData(fresh.data.slice(shown.length));
    return shown;
  }
  if (!shown?.cloneNode().isEqualNode(fresh.cloneNode())) return fresh;
  if (shown instanceof HTMLButtonElement) return shown;
  const [before, wanted] = [[...shown.childNodes], [...fresh.childNodes]];
  for (const extra of before.splice(wanted.length)) extra.remove();
  wanted.forEach((child, index) => {
    const old = before[index];
    if (!old) shown.appendChild(child);
    else if (patch(old, child) !== old) old.replaceWith(child);
  });
  return shown;
}

/** Shows a growing text, and keeps the nodes that it can, so that the reader can select and press meanwhile. */
export class MarkdownView {
  readonly node = element("div", { class: "markdown" });
  #text = "";
  #blocks: { key: string; node: Element }[] = [];

  show(text: string): void {
    if (text === this.#text) return;
    this.#text = text;
    this.#draw();
  }

  /** Also the blocks whose text is the same. */
  redraw(): void {
    for (const block of this.#blocks) block.key = "";
    this.#draw();
  }

  #draw(): void {
    const lines = this.#text.split(/\r\n?|\n/);
    this.#blocks = topLevelBlocks(parseMarkdown(this.#text)).map((block, index) => {
      const key = lines.slice(...(block[0]?.map ?? [0, 0])).join("\n");
      const drawn = this.#blocks[index];
      if (drawn?.key === key) return drawn;
      return { key, node: patch(drawn?.node, draw(block).firstElementChild ?? element("p")) };
    });
    setChildren(
      this.node,
      this.#blocks.map((block) => block.node),
    );
  }
}
