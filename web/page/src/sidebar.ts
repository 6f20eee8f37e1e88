// The list of saved chats: by day, searched, renamed and deleted.
import type { Chat } from "./chat.ts";
import { button, byId, element, iconButton, keepingFocus, onClick, onFiles } from "./dom.ts";
import type { Library } from "./library.ts";
import { notify } from "./notices.ts";
import { type Match, search } from "./search.ts";
import { exportChats, importChats } from "./transfer.ts";
import { Trash } from "./trash.ts";
import { countText, dayText } from "./words.ts";

/** Without a chat, a new one. With an index, at that message. */
export type Open = (chat?: Chat, index?: number) => void;

export class Sidebar {
  readonly #drawer = byId("sidebar", HTMLElement);
  readonly #list = byId("chats", HTMLElement);
  readonly #query = byId("search", HTMLInputElement);
  readonly #library: Library;
  readonly trash: Trash;
  readonly #openChat: Open;
  #currentId = "";
  #drawn = "";
  #isRenaming = false;

  constructor(library: Library, open: Open) {
    this.#library = library;
    this.#openChat = open;
    this.trash = new Trash(library, this.#open.bind(this));
    onClick("new-chat", () => this.#open());
    onClick("export-chats", () => exportChats(library));
    const input = onFiles("chats-file", async (files) => {
      this.#drawer.togglePopover(false);
      for (const file of files) await importChats(library, file);
    });
    onClick("import-chats", input.click.bind(input));
    this.#query.addEventListener("input", this.#draw.bind(this));
  }

  show(current: Chat): void {
    this.#currentId = current.id;
    this.#draw();
    this.trash.show();
  }

  #draw(): void {
    const { chats, unreadable } = this.#library;
    const query = this.#query.value.trim();
    const rows = chats.map(({ id, title, updated, revision }) => [id, title, updated, query && revision]);
    const key = JSON.stringify([this.#currentId, unreadable.length, query, new Date().toDateString(), rows]);
    if (key === this.#drawn || this.#isRenaming) return;
    this.#drawn = key;
    const matches = search(chats, query);
    const items: HTMLElement[] = [];
    let lastDay = "";
    for (const match of matches) {
      const day = dayText(match.chat.updated);
      if (day !== lastDay) items.push(element("li", { class: "day" }, (lastDay = day)));
      items.push(this.#row(match));
    }
    keepingFocus(this.#list, () => this.#list.replaceChildren(...items));
    const notes = [
      matches.length === 0 && (query ? "No chat has these words." : "Chats are saved here, in this browser only."),
      unreadable.length > 0 &&
        `${countText(unreadable.length, "chat")} that this version cannot read. Nothing is changed there, and Export takes all.`,
    ];
    byId("chats-note", HTMLElement).textContent = notes.filter(Boolean).join(" ");
  }

  // Rows look their chat up when pressed, as another tab may have replaced it since.
  #row({ chat: { id, title: given, updated }, place }: Match): HTMLElement {
    const title = given || "Untitled";
    const tip = `${title}\n${new Date(updated).toLocaleString()}`;
    const row: HTMLElement = element(
      "li",
      {},
      button(
        { class: "chat", "data-key": id, "aria-current": String(id === this.#currentId), title: tip, dir: "auto" },
        () => this.#open(this.#library.get(id), place?.index),
        title,
        place && element("small", {}, place.excerpt),
      ),
      iconButton("edit", `Rename ${title}`, () => this.#rename(row, id, given), id),
      iconButton("delete", `Delete ${title}`, () => this.#delete(id), id),
    );
    return row;
  }

  #rename(row: HTMLElement, id: string, title: string): void {
    const field = element("input", {
      "aria-label": "Name of the chat",
      "data-key": id,
      maxlength: "200",
      value: title,
    });
    const finish = (name: string) => {
      if (!this.#isRenaming) return;
      this.#isRenaming = false;
      this.#drawn = "";
      const chat = this.#library.get(id);
      if (chat && name && name !== chat.title) void this.#library.mark(chat, { title: name });
      this.#draw();
    };
    field.addEventListener("blur", () => finish(field.value.trim()));
    field.addEventListener("keydown", (event) => {
      if (event.isComposing || (event.key !== "Enter" && event.key !== "Escape")) return;
      event.preventDefault();
      finish(event.key === "Enter" ? field.value.trim() : "");
    });
    this.#isRenaming = true;
    row.replaceChildren(field);
    field.focus();
    field.select();
  }

  #delete(id: string): void {
    const chat = this.#library.get(id);
    if (!chat) return;
    void this.#library.mark(chat, { deleted: true });
    if (!this.#drawer.contains(document.activeElement)) byId("new-chat", HTMLElement).focus();
    notify("chats", { text: `Deleted “${chat.title}”.`, actions: { Undo: () => this.trash.restore(id) } });
  }

  #open(chat?: Chat, index?: number): void {
    this.#drawer.togglePopover(false);
    this.#openChat(chat, index);
  }
}
