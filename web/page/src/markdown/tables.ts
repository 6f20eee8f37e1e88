// Models seldom shield a bar inside a cell, as in P(A|B), and Markdown drops the cells that are then too many.
import type { StateBlock, Token } from "markdown-it";
import { lineAt } from "./lines.ts";

const MOST_BARS_TO_GUESS = 64;

function isLeftOpen(cell: string): boolean {
  const count = (pattern: RegExp) => cell.match(pattern)?.length ?? 0;
  return count(/[([{]/g) > count(/[)\]}]/g) || count(/`/g) % 2 === 1 || count(/\$(?![\d.,]+(\s|$))/g) % 2 === 1;
}

/** Signs that the bar between two pieces is text, surest first. */
const SIGNS: ((left: string, right: string) => boolean)[] = [
  isLeftOpen,
  (left, right) => !/\s$/.test(left) || !/^\s/.test(right),
];

function cellsOf(row: string, columns: number): string[] {
  const pieces = row.replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/);
  for (const isText of pieces.length - columns > MOST_BARS_TO_GUESS ? [] : SIGNS) {
    for (let at = 0; at + 1 < pieces.length && pieces.length > columns;) {
      const [left = "", right = ""] = pieces.slice(at, at + 2);
      if (isText(left, right)) pieces.splice(at, 2, `${left}|${right}`);
      else at++;
    }
  }
  const last = pieces.splice(columns - 1).join("|");
  return [...pieces, last].map((cell) => cell.replaceAll("\\|", "|").trim());
}

/** Fills each row of a parsed table anew, from all of its line. */
export function restoreCells(state: StateBlock, table: readonly Token[]): void {
  const columns = table.filter(({ type }) => type === "th_open").length;
  let cells: string[] = [];
  for (const token of table) {
    if (token.type === "tr_open" && token.map) cells = cellsOf(lineAt(state, token.map[0]).trim(), columns).reverse();
    if (token.type === "inline") token.content = cells.pop() ?? "";
  }
}
