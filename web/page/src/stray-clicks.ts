// Nothing is destroyed by one stray click.
import { byId, isTouchScreen, nameOf } from "./dom.ts";

const DOUBLE_TAP = { milliseconds: 350, pixels: 24 };

/** Drops the second half of a double click if it lands on another button: Stop after Send, or the next row's Delete. */
export function ignoreStrayClicks(): void {
  let first: { event: MouseEvent; control: unknown } | undefined;
  const check = (event: MouseEvent) => {
    if (event.detail === 0) return; // from the keyboard
    const button = event.target instanceof Element ? event.target.closest("button") : null;
    const control = button && (nameOf(button) ?? button);
    if (button && first && control !== first.control && (event.detail > 1 || isSecondTap(first.event, event))) {
      event.preventDefault();
      event.stopPropagation();
    } else first = { event, control };
  };
  addEventListener("click", check, { capture: true });
}

// Not every touch screen counts its taps.
function isSecondTap(first: MouseEvent, second: MouseEvent): boolean {
  const distance = Math.hypot(second.clientX - first.clientX, second.clientY - first.clientY);
  return (
    isTouchScreen() && second.timeStamp - first.timeStamp < DOUBLE_TAP.milliseconds && distance < DOUBLE_TAP.pixels
  );
}

/** Asks before what cannot be undone. The focus begins on Cancel. */
export async function isConfirmed(question: string, consequence: string, verb: string): Promise<boolean> {
  const dialog = byId("confirm", HTMLDialogElement);
  byId("confirm-title", HTMLElement).textContent = question;
  byId("confirm-text", HTMLElement).textContent = consequence;
  byId("confirm-yes", HTMLElement).textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue === "yes";
}
