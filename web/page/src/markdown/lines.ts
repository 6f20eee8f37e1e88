import type { StateBlock } from "markdown-it";

/** Without its indentation, and the marks of the quotes and lists that it is in. */
export function lineAt({ src, bMarks, tShift, eMarks }: StateBlock, line: number): string {
  return src.slice((bMarks[line] ?? 0) + (tShift[line] ?? 0), eMarks[line]);
}

/** Takes these lines as one paragraph, whatever they begin with. */
export function pushParagraph(state: StateBlock, first: number, end: number): void {
  const content = state.getLines(first, end, state.blkIndent, false).trim();
  state.push("paragraph_open", "p", 1).map = [first, end];
  Object.assign(state.push("inline", "", 0), { content, children: [] });
  state.push("paragraph_close", "p", -1);
  state.line = end;
}
