import type { Attachment } from "./chat.ts";
import { element, iconButton } from "./dom.ts";

const LONGEST_SIDE = 640;
const LONGEST_PREVIEW = 20_000;

// On a canvas, so that the content security policy need allow no data: addresses.
async function paint(canvas: HTMLCanvasElement, address: string): Promise<void> {
  const binary = atob(address.slice(address.indexOf(",") + 1));
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  const bitmap = await createImageBitmap(new Blob([bytes]));
  const scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
  canvas.width = Math.ceil(bitmap.width * scale);
  canvas.height = Math.ceil(bitmap.height * scale);
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  bitmap.close();
}

function pictureView({ name, content }: Attachment): HTMLElement {
  const canvas = element("canvas", { role: "img", "aria-label": name, title: name });
  paint(canvas, content).catch(() => canvas.replaceWith(`${name} (damaged)`));
  return canvas;
}

function textView({ name, content }: Attachment): HTMLElement {
  const preview = content.length > LONGEST_PREVIEW ? `${content.slice(0, LONGEST_PREVIEW)}…` : content;
  return element("details", {}, element("summary", {}, name), element("pre", { tabindex: "0" }, preview));
}

export function attachmentView(file: Attachment, remove?: () => void): HTMLElement {
  const view = file.kind === "picture" ? pictureView(file) : textView(file);
  return element("li", {}, view, remove && iconButton("close", `Remove ${file.name}`, remove));
}
