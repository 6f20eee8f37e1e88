import { button, byId, element, iconButton, focusMessageBox } from "./dom.ts";

export interface Notice {
  text: string;
  isError?: boolean;
  actions?: Record<string, () => unknown>;
}

/** Shows a banner above the message box in place of the last one on that topic. Without a notice, only removes. */
export function notify(topic: string, notice?: Notice): void {
  const area = byId("notices", HTMLElement);
  const shown = area.querySelector(`[data-topic="${topic}"]`);
  if (notice?.isError && shown?.firstElementChild?.textContent === notice.text) return;
  if (shown?.contains(document.activeElement)) focusMessageBox();
  shown?.remove();
  if (!notice) return;
  const dismiss = iconButton("close", "Dismiss", () => {
    notify(topic);
  });
  area.append(
    element(
      "div",
      { class: notice.isError ? "notice error" : "notice", "data-topic": topic },
      element("p", {}, notice.text),
      ...Object.entries(notice.actions ?? {}).map(([label, action]) => button({}, action, label)),
      dismiss,
    ),
  );
}
