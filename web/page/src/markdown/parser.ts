// Markdown as models write it. CommonMark drops whatever could be a mark; here a doubtful one stays as written.
import MarkdownIt, { type StateBlock, type Token } from "markdown-it";
import { formula, formulaLines } from "./formulas.ts";
import { lineAt, pushParagraph } from "./lines.ts";
import { backslash, CautiousInline, unpairUnequal } from "./marks.ts";
import { restoreCells } from "./tables.ts";

type BlockRule = (state: StateBlock, first: number, end: number, silent: boolean) => boolean;

const DEEPEST_BLOCK = 32;
const LINK = /^(https?:\/\/|mailto:)/i;

function stockRule(name: string): BlockRule {
  const { ruler } = new MarkdownIt().block;
  ruler.enableOnly(name);
  return ruler.getRules("")[0] as BlockRule;
}

const [stockQuote, stockTable, stockHeading] = [stockRule("blockquote"), stockRule("table"), stockRule("lheading")];

// Not ">= 5", "> 0 is positive" or Python's ">>>".
const quote: BlockRule = (state, first, end, silent) =>
  /^>>?( (?!-?\d+(?!\d|[.)] ))|$)/.test(lineAt(state, first)) && stockQuote(state, first, end, silent);

const table: BlockRule = (state, first, end, silent) => {
  const start = state.tokens.length;
  if (!stockTable(state, first, end, silent)) return false;
  restoreCells(state, state.tokens.slice(start));
  return true;
};

// One "=" or "-" on a line is part of a sum, not an underline.
const underlinedHeading: BlockRule = (state, first, end, silent) => {
  const start = state.tokens.length;
  if (!stockHeading(state, first, end, silent)) return false;
  if (lineAt(state, state.line - 1).trim().length >= 3) return true;
  state.tokens.length = start;
  pushParagraph(state, first, state.line);
  return true;
};

// markdown-it drops what lies past its own limit of nesting.
const tooDeep: BlockRule = (state, first) => {
  if (state.level < DEEPEST_BLOCK) return false;
  pushParagraph(state, first, first + 1);
  return true;
};

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true, maxNesting: DEEPEST_BLOCK + 8 });
parser.disable(["reference", "entity"]); // "[1]: a source" and "&lt;" are there to be read
parser.block.ruler.at("blockquote", quote, { alt: ["paragraph", "blockquote", "list"] });
parser.block.ruler.at("table", table, { alt: ["paragraph"] });
parser.block.ruler.at("lheading", underlinedHeading);
parser.block.ruler.before("lheading", "formula_lines", formulaLines, { alt: ["paragraph"] });
parser.block.ruler.before("table", "too_deep", tooDeep);
parser.inline.State = CautiousInline;
parser.inline.ruler2.after("balance_pairs", "unpair_unequal", unpairUnequal);
parser.inline.ruler.at("escape", backslash);
parser.inline.ruler.before("escape", "formula", formula);

parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // main.py is a file, not a site in Paraguay
parser.validateLink = (address) => LINK.test(address);
parser.normalizeLinkText = (address) => address;
const { parseLinkLabel } = parser.helpers;
parser.helpers = {
  ...parser.helpers,
  // handlers[0]() is a call, not a link to nowhere.
  parseLinkLabel(state, ...rest) {
    const end = parseLinkLabel(state, ...rest);
    return LINK.test(state.src.slice(end + 2, end + 12).replace(/^</, "")) ? end : -1;
  },
};

export function parseMarkdown(text: string): Token[] {
  return parser.parse(text, {});
}
