// TeX to MathML, by Temml, which builds elements and parses no HTML.
import temml from "temml";
import styles from "temml/dist/Temml-Local.css" with { type: "text" };
import font from "temml/dist/Temml.woff2" with { type: "bytes" };

// These hide or overprint text, name elements, or need what the content security policy forbids.
const REFUSED = /\\([hv]?phantom|(math)?[lrc]lap|label|(eq)?ref|pmb|sideset|pres(cript)?|cancelto)(?![a-z])/i;
const LAYOUT =
  /\\begin\{(array|alignat\*?|alignedat)\}\{[^}]*\}|\\(begin|end|hspace)\{[^}]*\}|\\\\(\[[^\]]*\])?|\\[a-z]+/gi;

// Both come inside this script, so the policy need allow no fonts.
const sheet = new CSSStyleSheet();
sheet.replaceSync(styles.replace(/@font-face\s*\{[^}]*\}/, ""));
document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
document.fonts.add(new FontFace("Temml", font));

function showsAll(tex: string, shown: string): boolean {
  const signs = (text: string) => text.normalize("NFKD").match(/[a-z\d]/gi) ?? [];
  const spare = new Map<string, number>();
  for (const sign of signs(shown)) spare.set(sign, (spare.get(sign) ?? 0) + 1);
  for (const sign of signs(tex.replace(LAYOUT, " "))) spare.set(sign, (spare.get(sign) ?? 0) - 1);
  return [...spare.values()].every((count) => count >= 0);
}

/** Undefined if the formula is wrong, or would lose a letter or digit. */
export function typeset(tex: string, displayMode: boolean): HTMLElement | undefined {
  if (REFUSED.test(tex)) return undefined;
  const node = document.createElement("span");
  try {
    const withPercent = tex.replace(/(?<!\\)%/g, "\\%"); // TeX would take the rest of the line for a comment
    temml.render(withPercent, node, { displayMode, throwOnError: true, trust: false, maxSize: [10, 100] });
  } catch {
    return undefined;
  }
  return showsAll(tex, node.textContent) ? node : undefined;
}
