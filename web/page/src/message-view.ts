import { attachmentView } from "./attachment-view.ts";
import type { ChatMessage, Ending } from "./chat.ts";
import { copyButton } from "./copy.ts";
import { button, element, fitHeight, iconButton, keepingFocus, onSubmit, submitOnEnter } from "./dom.ts";
import { draftText, editKey, keepDraftText } from "./drafts.ts";
import { MarkdownView } from "./markdown/view.ts";
import { countText, speedText } from "./words.ts";

const ENDINGS: Partial<Record<Ending, string>> = {
  limit: "Cut off at the reply length set in Settings.",
  context: "Cut off where the context filled up. The chat can go on.",
  stopped: "Stopped.",
};

/** The first two return false where no reply can start now. */
export interface MessageActions {
  retry(index: number): boolean;
  edit(index: number, content: string): boolean;
  showVersion(index: number): void;
}

export interface MessageState {
  message: ChatMessage;
  /** The indices of this message and its alternatives. */
  versions: readonly number[];
  isGrowing: boolean;
}

export function endingText({ ending, error }: ChatMessage): string {
  return error ?? (ending ? (ENDINGS[ending] ?? "") : "Not finished.");
}

export class MessageView {
  readonly node: HTMLElement;
  readonly index: number;
  readonly #draftKey: string;
  readonly #actions: MessageActions;
  readonly #markdown: MarkdownView | undefined;
  readonly #body: HTMLElement;
  readonly #thoughts = element("div", { dir: "auto" });
  readonly #reasoning = element("details", { class: "reasoning" }, element("summary", {}, "Reasoning"), this.#thoughts);
  readonly #footer = element("div", { class: "message-footer" });
  #footerKey = "";
  #content = "";

  constructor(chatId: string, index: number, { role, content, attachments }: ChatMessage, actions: MessageActions) {
    this.index = index;
    this.#draftKey = editKey(chatId, index);
    this.#actions = actions;
    this.#markdown = role === "assistant" ? new MarkdownView() : undefined;
    this.#body = this.#markdown?.node ?? element("div", { class: "bubble" }, content);
    this.#body.dir = "auto";
    const heading = element("h2", { class: "for-readers" }, role === "user" ? "You" : "Model");
    const files =
      attachments && element("ul", { class: "attachments" }, ...attachments.map((file) => attachmentView(file)));
    this.node = element("article", { class: role }, heading, files, this.#body, this.#footer);
    const draft = draftText(this.#draftKey);
    if (draft && role === "user") this.#openEditor(draft);
  }

  redraw(): void {
    this.#markdown?.redraw();
  }

  show(state: MessageState): void {
    const { message, versions, isGrowing } = state;
    this.#content = message.content;
    this.#markdown?.show(message.content);
    if (message.reasoning) this.#showReasoning(message.reasoning);
    this.node.ariaBusy = String(isGrowing);
    const key = JSON.stringify([versions.length, isGrowing || message.ending]);
    if (key === this.#footerKey) return;
    this.#footerKey = key;
    keepingFocus(this.#footer, () => {
      this.#footer.replaceChildren(...(isGrowing ? [] : this.#footerParts(state)));
    });
  }

  #showReasoning(text: string): void {
    if (this.#thoughts.textContent !== text) this.#thoughts.textContent = text;
    if (!this.#reasoning.parentNode) this.#body.before(this.#reasoning);
  }

  #footerParts({ message, versions }: MessageState): HTMLElement[] {
    const copy = copyButton("Copy", () => this.#content);
    if (message.role === "user") {
      return [...this.#versionSwitch(versions), copy, iconButton("edit", "Edit", this.#edit.bind(this))];
    }
    const ending = endingText(message);
    const details = [
      message.model,
      message.tokensPerSecond && speedText(message.tokensPerSecond),
      message.forgotten && `${countText(message.forgotten, "older message")} left out to fit the context`,
      message.unseenPictures && `${countText(message.unseenPictures, "picture")} left out, as this model cannot see`,
    ];
    return [
      ...(ending ? [element("p", { class: message.error ? "ending failure" : "ending" }, ending)] : []),
      ...this.#versionSwitch(versions),
      copy,
      iconButton("retry", "Retry", () => this.#actions.retry(this.index)),
      element("span", { class: "details" }, details.filter(Boolean).join(" · ")),
    ];
  }

  #versionSwitch(versions: readonly number[]): HTMLElement[] {
    if (versions.length < 2) return [];
    const position = versions.indexOf(this.index);
    const step = (name: string, label: string, offset: number) =>
      iconButton(name, label, () => {
        this.#actions.showVersion(versions.at((position + offset) % versions.length) ?? this.index);
      });
    const count = element("span", {}, `${String(position + 1)} / ${String(versions.length)}`);
    return [step("left", "Previous version", -1), count, step("right", "Next version", 1)];
  }

  #edit(): void {
    const field = this.#openEditor(this.#content);
    keepDraftText(this.#draftKey, field.value);
    field.focus();
    field.selectionStart = field.value.length;
  }

  #openEditor(text: string): HTMLTextAreaElement {
    const field = element("textarea", { "aria-label": "Edited message", rows: "1", dir: "auto" }, text);
    const close = () => {
      keepDraftText(this.#draftKey, "");
      form.remove();
      this.#body.hidden = this.#footer.hidden = false;
      this.#footer.querySelector<HTMLElement>('[aria-label="Edit"]')?.focus();
    };
    const buttons = element(
      "div",
      { class: "row" },
      button({}, close, "Cancel"),
      element("button", { class: "primary" }, "Send"),
    );
    const form = element("form", { class: "editor" }, field, buttons);
    onSubmit(form, () => {
      if (field.value.trim() && this.#actions.edit(this.index, field.value)) close();
    });
    form.addEventListener("keydown", ({ key, isComposing }) => {
      if (key === "Escape" && !isComposing) close();
    });
    field.addEventListener("input", () => {
      keepDraftText(this.#draftKey, field.value);
      fitHeight(field);
    });
    submitOnEnter(field);
    this.#body.hidden = this.#footer.hidden = true;
    this.node.append(form);
    queueMicrotask(() => fitHeight(field)); // once it is on the page
    return field;
  }
}
