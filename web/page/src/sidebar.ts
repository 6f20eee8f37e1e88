// The list of saved chats, with their export and import.
import type { Chat } from "./chat.ts";
import { button, byId, download, element, iconButton, keepingFocus, onClick } from "./dom.ts";
import type { Library } from "./library.ts";
import { notify } from "./notices.ts";
import { countText, errorText } from "./words.ts";

export function exportChats(library: Library): void {
  download(`gunnel-chats-${new Date().toISOString().slice(0, 10)}.json`, library.export());
}

export interface SidebarActions {
  /** Without a chat, a new one. */
  open(chat?: Chat): void;
  delete(chat: Chat): Promise<void>;
}

export class Sidebar {
  readonly #drawer = byId("sidebar", HTMLElement);
  readonly #library: Library;
  readonly #actions: SidebarActions;
  #drawn = "";

  constructor(library: Library, actions: SidebarActions) {
    this.#library = library;
    this.#actions = actions;
    onClick("new-chat", () => {
      this.#open();
    });
    onClick("export-chats", () => {
      exportChats(library);
    });
    const input = byId("chats-file", HTMLInputElement);
    onClick("import-chats", input.click.bind(input));
    input.addEventListener("change", () => {
      for (const file of input.files ?? []) void this.#import(file);
      input.value = "";
    });
  }

  show(current: Chat): void {
    const { chats, unreadableCount } = this.#library;
    const key = JSON.stringify([current.id, unreadableCount, chats.map(({ id, title }) => [id, title])]);
    if (key === this.#drawn) return;
    this.#drawn = key;
    const list = byId("chats", HTMLElement);
    keepingFocus(list, () => {
      list.replaceChildren(...chats.map(({ id, title }) => this.#row(id, title || "Untitled", id === current.id)));
    });
    const unreadable = `${countText(unreadableCount, "chat")} that this version cannot read. Nothing is changed there, and Export takes all.`;
    const empty = chats.length === 0 ? "Chats are saved here, in this browser only." : "";
    byId("chats-note", HTMLElement).textContent = unreadableCount > 0 ? unreadable : empty;
  }

  // Rows look their chat up when pressed, as another tab may have replaced it since.
  #row(id: string, title: string, isCurrent: boolean): HTMLElement {
    const open = () => {
      this.#open(this.#library.get(id));
    };
    const remove = async () => {
      const chat = this.#library.get(id);
      byId("new-chat", HTMLElement).focus();
      this.#hideDrawer();
      if (chat) await this.#actions.delete(chat);
    };
    return element(
      "li",
      {},
      button({ "data-key": id, "aria-current": String(isCurrent), title, dir: "auto" }, open, title),
      iconButton("delete", `Delete ${title}`, remove),
    );
  }

  #open(chat?: Chat): void {
    this.#hideDrawer();
    this.#actions.open(chat);
  }

  #hideDrawer(): void {
    this.#drawer.togglePopover(false);
  }

  async #import(file: File): Promise<void> {
    this.#hideDrawer();
    try {
      const { added, known, unreadable } = await this.#library.import(file);
      const parts = [
        `Imported ${countText(added, "chat")}.`,
        known > 0 && `Skipped ${String(known)} already here.`,
        unreadable > 0 && `Left out ${String(unreadable)} that this version cannot read; keep the file.`,
      ];
      notify("chats", { text: parts.filter(Boolean).join(" ") });
    } catch (error) {
      notify("chats", { text: `Could not import ${file.name}: ${errorText(error)}`, isError: true });
    }
  }
}
