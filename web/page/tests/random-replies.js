// Random replies, each with the signs that a reader must find in it. Only true marks may vanish.
const WORDS = "the area is so then café 面积 Größe x y 7 42 3.5".split(" ");
const LITERALS = String.raw`__init__.py __name__ snake_case_name C:\Users\me\.config C:\_old\*.txt \\host\share\a_b
  **/*.js src/**/*.ts *.py f(*args,**kwargs) (*p)*(*q) a[i](x) f[0]() \d+\.\d* $5 $10.50 $HOME/$USER 5$/10$ &lt; &#65;
  <b>x</b> P(A|B) |x| a||b ~5 2^3 50% x_1+y_2 a<b>c -> >= != x*-1 http://host/a%20b_c_d`.split(/\s+/);
const OPERATORS = ["*", "**", "+", "-", "/", "=", "^", "_", "<", " * ", " ** ", " + ", " - ", " = ", " > "];

export function randomReply(random) {
  const pick = (list) => list[random(list.length)];
  const some = (most, make) => Array.from({ length: 1 + random(most) }, make);
  const plain = (text) => ({ text, signs: text });
  const wrap = (before, { text, signs }, after = "") => ({ text: before + text + after, signs });
  const join = (parts, glue) => ({
    text: parts.map(({ text }) => text).join(glue),
    signs: parts.map(({ signs }) => signs).join(" "),
  });
  const operand = () => pick(["2", "13", "x", "n", "(a+b)", "f(x)", "0.5"]);
  const sum = () => operand() + some(4, () => pick(OPERATORS) + operand()).join("");
  const word = () => plain(pick(WORDS));
  const phrase = () =>
    pick([
      word,
      () => plain(sum()),
      () => plain(pick(LITERALS)),
      () => wrap("**", join([word(), plain(sum()), word()], " "), "**"),
      () => wrap("`", plain(sum()), "`"),
      () => plain(`$${sum().replace(/[\^_]/g, "+")}$`),
    ])();
  const line = () => join([plain("So"), ...some(5, phrase)], " ");
  const item = () => {
    const marker = pick(["-", "+", "1.", "100.", "1969.", "007)"]);
    return () => join([plain(marker), line()], " ");
  };
  const row = () => wrap("| ", join([line(), line()], " | "), " |");
  const block = () =>
    pick([
      () => join(some(3, line), "\n"),
      () => wrap("## ", line()),
      () => wrap("> ", line()),
      () => join(some(3, item()), "\n"),
      () => join([wrap("| ", join([word(), word()], " | "), " |\n|---|---|"), ...some(3, row)], "\n"),
      () => wrap("```", plain(`py x=1\n${sum()}`), "\n```"),
      () => plain(`$$\n${some(3, () => `${pick(["=", "+", "-"])} ${operand()}`).join("\n")}\n$$`),
      () => plain(`${operand()}\n${pick(["=", "-", "= 2", ">= 2"])}\n${operand()}`),
      () => plain(`[1]: ${operand()}`),
    ])();
  return join(some(5, block), "\n\n");
}

/** The letters, digits and operators of a text, in their order. */
export function signsOf(text) {
  return text
    .normalize("NFKC")
    .replace(/[−–]/g, "-")
    .replaceAll("∗", "*")
    .replace(/[^\p{L}\p{N}*+\-/=^_<>\\~%&]/gu, "");
}
