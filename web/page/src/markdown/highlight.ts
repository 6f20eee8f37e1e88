import { common, createLowlight } from "lowlight";
import { element } from "../dom.ts";

const lowlight = createLowlight(common);
type Part = ReturnType<typeof lowlight.highlight>["children"][number];

function draw(part: Part): Node | string {
  if (part.type !== "element") return part.type === "text" ? part.value : "";
  const classes = part.properties["className"];
  return element("span", { class: Array.isArray(classes) ? classes.join(" ") : "" }, ...part.children.map(draw));
}

export function highlight(code: HTMLElement, language: string): void {
  if (lowlight.registered(language))
    code.replaceChildren(...lowlight.highlight(language, code.textContent).children.map(draw));
}
