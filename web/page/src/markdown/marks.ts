// Tells emphasis and escapes from the same characters in sums, names and paths.
import MarkdownIt, { type StateInline } from "markdown-it";

const LOOK_AROUND = 80;

// Chinese, Japanese and Thai put no spaces around a bold word, nor Korean before its particle.
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}`;
const WORD_BEGINS = /(^|[\s—–“‘«„¿¡，。：；、！？（「])[(["'*_~]*$/u;
const WORD_ENDS = /^[)\]"'*_~.,:;!?]*($|[\s—–…”’»“，。：；、！？）」]|\]\(|\[\d|'s\b)/u;
const BOLD_BEGINS = new RegExp(String.raw`([${UNSPACED}\p{Extended_Pictographic}\ufe0f:]|\p{L}-|\*\*/)$`, "u");
const BOLD_ENDS = new RegExp(String.raw`^([${UNSPACED}\p{Extended_Pictographic}（]|-\p{L}|/\*\*)`, "u");

function opens(before: string, marks: string, after: string): boolean {
  if (/^($|[\s=,;)\]])/.test(after)) return false;
  if (/^\*(\.\w|\*\/\*)/.test(marks + after)) return false; // *.py and **/*.js
  if (marks.startsWith("__") && /^\w+__/.test(after)) return false; // __init__
  if (before.endsWith("(") && /^\w+[,)]/.test(after)) return false; // (*pointer)
  if (marks === "*" && /\d $/.test(before) && /^\d/.test(after)) return false; // 2 *3
  return WORD_BEGINS.test(before) || (marks === "**" && BOLD_BEGINS.test(before));
}

function closes(before: string, marks: string, after: string): boolean {
  if (/(^|[\s/([])$/.test(before)) return false;
  if (marks === "*" && /\\\w$/.test(before)) return false; // \d*
  if (marks.startsWith("__") && /__\w+$/.test(before)) return false;
  if (WORD_ENDS.test(after)) return true;
  const endsInitial = /(^|\s)\*\*\p{Lu}$/u.test(before) && /^\p{L}/u.test(after); // **A**cronym
  return marks === "**" && (BOLD_ENDS.test(after) || endsInitial);
}

/** Emphasis begins and ends only at the edge of a word, so 2*3*4 keeps its stars. */
export class CautiousInline extends new MarkdownIt().inline.State {
  override scanDelims(start: number) {
    let end = start;
    while (end < this.posMax && this.src[end] === this.src[start]) end++;
    const before = this.src.slice(Math.max(0, start - LOOK_AROUND), start);
    const marks = this.src.slice(start, end);
    const after = this.src.slice(end, Math.min(end + LOOK_AROUND, this.posMax));
    const isMark = marks.length <= 3;
    return {
      can_open: isMark && opens(before, marks, after),
      can_close: isMark && closes(before, marks, after),
      length: marks.length,
    };
  }
}

/** One star does not answer two, as in "**kwargs and char*". */
export function unpairUnequal({ delimiters: outer, tokens_meta: inner }: StateInline): void {
  for (const delimiters of [outer, ...inner.map((meta) => meta?.delimiters ?? [])]) {
    for (const opener of delimiters)
      if ((opener.length ?? 0) * (delimiters[opener.end]?.length ?? 0) === 2) opener.end = -1;
  }
}

function wordAround(text: string, position: number): string {
  const before = text.slice(Math.max(0, position - LOOK_AROUND), position).split(/\s/);
  return `${before.at(-1) ?? ""}${text.slice(position, position + LOOK_AROUND).split(/\s/)[0] ?? ""}`;
}

/** A backslash goes only where it shields a mark, as in 2 \* 3, and never from a path or a pattern. */
export function backslash(state: StateInline, silent: boolean): boolean {
  const { src, pos, posMax } = state;
  if (src[pos] !== "\\") return false;
  const next = pos + 1 < posMax ? src.charAt(pos + 1) : "";
  const isPath = /[:.%]\\|\\([^*_`$#~]|$)|\\\*\./.test(wordAround(src, pos));
  const written = /[\\[\]$]/.test(next) || !isPath ? `\\${next}` : "\\";
  if (!silent) state.pending += isPath ? written : next;
  state.pos += written.length;
  return true;
}
