import { type Chat, type ChatMessage, thread, versionsByParent } from "./chat.ts";
import { byId, onClick, setChildren } from "./dom.ts";
import { libraries } from "./markdown/draw.ts";
import { type MessageActions, MessageView } from "./message-view.ts";

const NEAR_END_PIXELS = 32;

/** Shows a chat's thread, and follows a growing reply until the reader scrolls up. */
export class Transcript {
  readonly #scroller = byId("scroller", HTMLElement);
  readonly #list = byId("transcript", HTMLElement);
  readonly #actions: MessageActions;
  #views = new Map<string, MessageView>();
  #following = true;
  #lastTop = 0;

  constructor(actions: MessageActions) {
    this.#actions = actions;
    this.#scroller.addEventListener("scroll", this.#noteScroll.bind(this));
    new ResizeObserver(this.#keepUp.bind(this)).observe(this.#scroller);
    onClick("to-end", this.follow.bind(this));
    libraries.addEventListener("arrive", () => {
      for (const view of this.#views.values()) view.redraw();
      this.#keepUp();
    });
  }

  /** As it reads, without Markdown's marks. */
  get lastReplyText(): string {
    return this.#list.lastElementChild?.querySelector<HTMLElement>(".markdown")?.innerText ?? "";
  }

  follow(): void {
    this.#following = true;
    this.#keepUp();
  }

  /** Scrolls to a message of the thread on show. */
  reveal(index: number): void {
    this.#following = false;
    [...this.#views.values()].find((view) => view.index === index)?.node.scrollIntoView();
  }

  show(chat: Chat, growing: ChatMessage | undefined): void {
    this.#noteScroll();
    const versions = versionsByParent(chat);
    const views = new Map<string, MessageView>();
    for (const { index, message } of thread(chat)) {
      const key = `${chat.id} ${String(index)} ${message.role === "user" ? message.content : ""}`;
      const view = this.#views.get(key) ?? new MessageView(chat.id, index, message, this.#actions);
      view.show({ message, versions: versions.get(message.parent) ?? [], isGrowing: message === growing });
      views.set(key, view);
    }
    this.#views = views;
    this.#replace([...views.values()].map((view) => view.node));
    this.#keepUp();
  }

  // When a message gives way to another version, the focus moves to the same button of that one.
  #replace(nodes: HTMLElement[]): void {
    const focused = document.activeElement;
    const place = [...this.#list.children].findIndex((child) => child.contains(focused));
    setChildren(this.#list, nodes);
    if (place < 0 || focused?.isConnected) return;
    const buttons = [...(nodes[place]?.querySelectorAll("button") ?? [])];
    buttons.find((button) => button.ariaLabel === focused?.ariaLabel)?.focus();
  }

  #noteScroll(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS) this.#following = true;
    else if (scrollTop < this.#lastTop) this.#following = false;
    this.#lastTop = scrollTop;
    byId("to-end", HTMLElement).hidden = this.#following || this.#views.size === 0;
  }

  #keepUp(): void {
    const isPressing = this.#list.querySelector(".code-bar button:active") !== null; // it must stay under the pointer
    if (this.#following && !isPressing)
      this.#scroller.scrollTop = this.#views.size > 0 ? this.#scroller.scrollHeight : 0;
    this.#noteScroll();
  }
}
