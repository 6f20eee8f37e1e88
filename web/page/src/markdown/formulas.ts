// Finds TeX formulas, and keeps Markdown's rules out of them.
import type { StateBlock, StateInline } from "markdown-it";
import { lineAt, pushParagraph } from "./lines.ts";

const LONGEST_FORMULA = 4000;
const OPENER = /^(\$\$?|\\[([]|\\begin\{[a-zA-Z]+\*?\})/;

function closerOf(opener: string): string {
  return opener.replace("(", ")").replace("[", "]").replace("begin", "end");
}

/** The first `closer` that no backslash shields, or -1. */
function findCloser(text: string, closer: string, from: number): number {
  let at = text.indexOf(closer, from);
  while (at > 0 && text[at - 1] === "\\") at = text.indexOf(closer, at + 1);
  return at;
}

/** Prices, shell variables, patterns and citations have the same delimiters. */
function isFormula(opener: string, tex: string, before: string, after: string): boolean {
  const hasTex = /[\\=^_]/.test(tex);
  const isProse = !hasTex && /\s\p{L}{2}\s|\p{L}{3}\s|\s\p{L}{3}/u.test(tex.trim());
  if (!tex.trim() || tex.includes("`") || isProse) return false;
  if (opener === "\\[") return hasTex || /\s/.test(tex);
  if (opener === "\\(") return !/[/^]/.test(before);
  if (opener === "$$") return before !== "$" && after !== "$";
  if (opener !== "$") return true;
  if (/[\w$]/.test(before) || tex.includes("\n")) return false;
  if (/[\w${(]/.test(after) && !/^[a-z]{2}$/.test(tex + after)) return false; // but $n$th
  if (!/^\s|\s$/.test(tex)) return true;
  return /^ .* $/.test(tex) && (hasTex || /^ [a-z] $/i.test(tex));
}

/** Pushes a `formula` token: TeX in `content`, the text as written in `markup`, and "display" or "" in `info`. */
export function formula(state: StateInline, silent: boolean): boolean {
  const { src, pos, posMax } = state;
  if (src[pos] !== "$" && src[pos] !== "\\") return false;
  const rest = src.slice(pos, Math.min(posMax, pos + LONGEST_FORMULA));
  const opener = OPENER.exec(rest)?.[0];
  if (!opener) return false;
  const closer = closerOf(opener);
  const end = findCloser(rest, closer, opener.length);
  const [tex, markup] = [rest.slice(opener.length, end), rest.slice(0, end + closer.length)];
  const after = rest.charAt(markup.length);
  if (end < 0 || !isFormula(opener, tex, src.charAt(pos - 1), after)) return false;
  const isDisplay = opener !== "$" && opener !== "\\(";
  const content = opener.startsWith("\\begin") ? markup : tex;
  if (!silent) Object.assign(state.push("formula", "", 0), { content, markup, info: isDisplay ? "display" : "" });
  state.pos += markup.length + (isDisplay && after === "\n" ? 1 : 0); // a block ends its line by itself
  return true;
}

/** The delimiter that a line begins or ends with, and leaves open. */
function openerLeftOpen(line: string): string | undefined {
  const opener = OPENER.exec(line)?.[0] ?? /(\$\$|\\\[)$/.exec(line)?.[0];
  if (!opener || opener === "$" || opener === "\\(") return undefined;
  return line.includes(closerOf(opener), line.indexOf(opener) + opener.length) ? undefined : opener;
}

/** Holds the lines of a formula together, so that one which begins with + or - starts no list. */
export function formulaLines(state: StateBlock, first: number, end: number, silent: boolean): boolean {
  const opener = openerLeftOpen(lineAt(state, first).trimEnd());
  if (!opener || silent) return opener !== undefined;
  let next = first + 1;
  while (next < end && !state.isEmpty(next) && !lineAt(state, next).startsWith("```")) {
    if (lineAt(state, next++).includes(closerOf(opener))) break;
  }
  pushParagraph(state, first, next);
  return true;
}
