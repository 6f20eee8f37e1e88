import { announce, element, icon, iconButton } from "./dom.ts";

// Plain http, as on a home network, has no navigator.clipboard.
function copyBySelection(text: string, button: HTMLElement): boolean {
  const field = element("textarea", { class: "for-readers", readonly: "" }, text);
  (button.closest("dialog") ?? document.body).append(field);
  field.focus({ preventScroll: true });
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  button.focus({ preventScroll: true });
  return copied;
}

async function copy(text: string, button: HTMLElement): Promise<boolean> {
  if (!isSecureContext) return copyBySelection(text, button);
  return navigator.clipboard.writeText(text).then(
    () => true,
    () => false,
  );
}

export function copyButton(label: string, text: () => string): HTMLButtonElement {
  const node = iconButton("copy", label, async () => {
    const copied = await copy(text(), node);
    announce(copied ? "Copied" : "The browser did not allow copying");
    node.replaceChildren(icon(copied ? "check" : "close"));
    setTimeout(() => {
      node.replaceChildren(icon("copy"));
    }, 1500);
  });
  return node;
}
