// Deleted chats, which stay until the user erases them.
import type { Chat } from "./chat.ts";
import { button, byId, element, keepingFocus, onClick } from "./dom.ts";
import { forgetDrafts } from "./drafts.ts";
import type { Library } from "./library.ts";
import { notify } from "./notices.ts";
import { isConfirmed } from "./stray-clicks.ts";
import { countText, errorText } from "./words.ts";

export class Trash {
  readonly #library: Library;
  readonly #open: (chat: Chat) => void;
  #drawn = "";

  constructor(library: Library, open: (chat: Chat) => void) {
    this.#library = library;
    this.#open = open;
    onClick("erase-chats", this.#erase.bind(this));
  }

  show(): void {
    const { deleted } = this.#library;
    const key = JSON.stringify(deleted.map(({ id, title }) => [id, title]));
    if (key === this.#drawn) return;
    this.#drawn = key;
    const rows = deleted.map(({ id, title }) => {
      const attributes = { class: "quiet", "aria-label": `Restore ${title}`, "data-key": `restore ${id}` };
      const restore = button(attributes, () => this.restore(id), "Restore");
      return element("li", {}, element("span", { title, dir: "auto" }, title), restore);
    });
    const list = byId("deleted-chats", HTMLElement);
    keepingFocus(list, () => list.replaceChildren(...rows));
    byId("trash-title", HTMLElement).textContent = `Deleted (${String(deleted.length)})`;
    byId("trash", HTMLElement).hidden = deleted.length === 0;
  }

  restore(id: string): void {
    const chat = this.#library.get(id);
    notify("chats");
    if (!chat) return;
    void this.#library.mark(chat, { deleted: false });
    this.#open(chat);
  }

  async #erase(): Promise<void> {
    const chats = this.#library.deleted;
    const question = `Erase ${countText(chats.length, "deleted chat")}?`;
    if (!(await isConfirmed(question, "This cannot be undone.", "Erase"))) return;
    try {
      await this.#library.erase(chats);
      notify("chats");
      byId("new-chat", HTMLElement).focus();
      for (const chat of chats) if (!this.#library.get(chat.id)) await forgetDrafts(chat);
    } catch (error) {
      notify("chats", { text: `Could not erase the deleted chats: ${errorText(error)}`, isError: true });
    }
  }
}
