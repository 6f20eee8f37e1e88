// What the parser makes of a reply. replies.test.js checks the same in a browser.
import assert from "node:assert/strict";
import { test } from "node:test";
import { randomReply, signsOf } from "./random-replies.js";
import { importSources, seeded } from "./sources.js";

const { parseMarkdown } = await importSources("markdown/parser");

/** With `marked`, emphasis, links and cells are named, and a formula is in «». */
function textOf(tokens, marked) {
  const parts = tokens.map(({ type, tag, nesting, content, markup, info, children }) => {
    if (children) return textOf(children, marked);
    if (type === "formula") return marked ? `«${content}»` : markup;
    if (type === "list_item_open") return `${info}${markup} `;
    if (type === "softbreak") return "\n";
    if (marked && nesting && /^(em|strong|s|a|td|blockquote|h\d)$/.test(tag)) return nesting > 0 ? `${tag}{` : "}";
    return type === "fence" ? `${info} ${content}` : content;
  });
  return parts.join("");
}

const shown = (text) => textOf(parseMarkdown(text), true);

test("what is no mark stays as written", () => {
  const texts = String.raw`2*3*4 = 12.
    3*x**2 + 2*x**3
    2 *3* 4, 长*宽*高
    __init__.py and __name__ == "__main__"
    C:\Users\me\.config, C:\_a_\*.txt, \\host\share and ^\d+\.\d+\$
    def f(*args, **kwargs): (*p) = (int*)q; **/*.js
    **kwargs and char*, *.py or \d*
    $5 and $10, $5-$10, $ 5 or $ 6, 5$/10$, $$ to $$$
    $PATH:$(pwd) $HOME/$USER
    a[i](x), handlers[0]() and \[1\], s/\(a\)/b/
    [1]: source
    &lt; &#65; <b> <a:b>
    >= 5
    > 0 is positive
    >>> print(1)`.split(/\n +/);
  for (const text of [...texts, "x\n=", "make \\\nall"]) assert.equal(shown(text), text);
});

test("true marks are still marks", () => {
  for (const [text, expected] of [
    ["**a** *b* _c_ ~~d~~ ***e***.", "strong{a} em{b} em{c} s{d} em{strong{e}}."],
    [
      '**Note:** (**2*3**), "*so*", **a**/**b**, **well**-known',
      'strong{Note:} (strong{2*3}), "em{so}", strong{a}/strong{b}, strong{well}-known',
    ],
    ["**A**rtificial 这是**重点：**内容 **a *b***", "strong{A}rtificial 这是strong{重点：}内容 strong{a em{b}}"],
    ["[**a**](https://b.c) **[d](http://e.f)** **`g`** **$x$**", "a{strong{a}} strong{a{d}} strong{g} strong{«x»}"],
    [String.raw`2 \* 3, \$5, a\_b`, "2 * 3, $5, a_b"],
    ["Title\n===\n> 1. a", "h1{Title}blockquote{1. a}"],
    [
      String.raw`$5 for $a*b + c*d$, \( A = \pi r^2 \), $ x $ and the $n$th`,
      String.raw`$5 for «a*b + c*d», « A = \pi r^2 », « x » and the «n»th`,
    ],
    ["So: $$\nx\n=\n+ 1\n- 2\n$$\nend", "So: «\nx\n=\n+ 1\n- 2\n»end"],
    ["- a\n  \\[\n  x\n  - y\n  \\]", "- a«\nx\n- y\n»"],
    ["\\begin{cases}\na \\\\\n- b\n\\end{cases}", "«\\begin{cases}\na \\\\\n- b\n\\end{cases}»"],
    [
      "a|b\n-|-\n| P(A|B) | $5 |\n| `a | b` | c\\|d |\n| 1 | 2 | 3 |",
      "abtd{P(A|B)}td{$5}td{a | b}td{c|d}td{1}td{2 | 3}",
    ],
  ])
    assert.equal(shown(text), expected);
});

test("the letters, digits and operators of random replies survive", () => {
  const random = seeded(17);
  for (let round = 0; round < Number(process.env.GUNNEL_FUZZ_ROUNDS ?? 1500); round++) {
    const { text, signs } = randomReply(random);
    assert.equal(signsOf(textOf(parseMarkdown(text))), signsOf(signs), text);
  }
});

test("no jumble of marks loses a letter or a digit, however deep", () => {
  const random = seeded(18);
  const pieces = [..."*_`$\\|[]()<>#-+=~!&:; \n\nab12", "**", "$$", "```", "- ", "> ", "1. ", "\n|-|-|\n", "    "];
  const letters = (text) => text.replace(/[^a-z\d]/g, "");
  const jumbles = Array.from({ length: Number(process.env.GUNNEL_FUZZ_ROUNDS ?? 3000) }, () =>
    Array.from({ length: 30 }, () => pieces[random(pieces.length)]).join(""),
  );
  for (const text of [...jumbles, `${"> ".repeat(300)}deep`, `${"- ".repeat(300)}deep`])
    assert.equal(letters(textOf(parseMarkdown(text))), letters(text), JSON.stringify(text));
});
