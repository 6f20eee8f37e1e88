// The saved chats: all in memory, written through to IndexedDB, and kept in step between tabs.
import { type IDBPDatabase, openDB } from "idb";
import { type Chat, isChat, isRecord, randomId } from "./chat.ts";

const DATABASE = "gunnel-chats";
const STORE = "chats";
const CHECKPOINT_MS = 1000;
const LARGEST_IMPORT = 256e6;

export interface LibraryEvents {
  changed(): void;
  /** Another tab had changed this chat, so it now goes on under a new id. */
  copied(chat: Chat): void;
  /** Called with the cause when a chat could not be saved, and with nothing once all are saved again. */
  saveFailed(error?: unknown): void;
}

export class Library {
  readonly #chats = new Map<string, Chat>();
  /** Records from a newer release, or damaged ones. They are exported, and never written or deleted. */
  readonly #unreadable = new Map<unknown, unknown>();
  readonly #unsaved = new Set<Chat>();
  readonly #otherTabs = new BroadcastChannel(DATABASE);
  readonly #events: LibraryEvents;
  #queue = Promise.resolve();
  #running = 0;
  #checkpoint: number | undefined;

  constructor(events: LibraryEvents) {
    this.#events = events;
    this.#otherTabs.addEventListener("message", ({ data: id }: MessageEvent<unknown>) => {
      if (typeof id !== "string") return;
      // If this read fails, the next save still finds the other tab's revision.
      this.#enqueue(async (database) => {
        this.#take(id, await database.get(STORE, id));
      }).catch(() => undefined);
    });
  }

  /** Newest first. */
  get chats(): Chat[] {
    return [...this.#chats.values()].sort((a, b) => b.updated - a.updated);
  }

  get unreadableCount(): number {
    return this.#unreadable.size;
  }

  get hasUnsaved(): boolean {
    return this.#unsaved.size > 0 || this.#running > 0;
  }

  get(id: string): Chat | undefined {
    return this.#chats.get(id);
  }

  async load(): Promise<void> {
    await this.#enqueue(async (database) => {
      for (const record of (await database.getAll(STORE)) as unknown[])
        if (isRecord(record)) this.#take(record["id"], record);
    });
  }

  async save(chat: Chat): Promise<void> {
    this.#chats.set(chat.id, chat);
    this.#unsaved.add(chat);
    await this.flush();
  }

  /** For a chat that changes many times a second. */
  saveSoon(chat: Chat): void {
    this.#unsaved.add(chat);
    this.#checkpoint ??= window.setTimeout(() => void this.flush(), CHECKPOINT_MS);
  }

  /** Writes every unsaved chat. One that fails stays in memory, and is tried again with the next. */
  async flush(): Promise<void> {
    clearTimeout(this.#checkpoint);
    this.#checkpoint = undefined;
    let failure: unknown;
    await this.#enqueue(async (database) => {
      for (const chat of [...this.#unsaved]) {
        this.#unsaved.delete(chat);
        await this.#write(database, chat).catch((error: unknown) => {
          this.#unsaved.add(chat);
          failure = error;
        });
      }
    }).catch((error: unknown) => (failure = error));
    this.#events.saveFailed(failure);
  }

  /** Returns false, and keeps the chat, if another tab has changed it meanwhile. */
  async delete(chat: Chat): Promise<boolean> {
    return this.#enqueue(async (database) => {
      const { store, done } = database.transaction(STORE, "readwrite");
      const [stored] = await Promise.all([
        store.get(chat.id).then(async (record: unknown) => {
          if (!isUntouched(record, chat)) return record;
          await store.delete(chat.id);
          return undefined;
        }),
        done,
      ]);
      if (stored === undefined) this.#unsaved.delete(chat);
      this.#take(chat.id, stored);
      this.#otherTabs.postMessage(chat.id);
      return stored === undefined;
    });
  }

  export(): string {
    return JSON.stringify({ gunnelChats: [...this.chats, ...this.#unreadable.values()] }, null, 1);
  }

  /** Adds the chats of an exported file. One that differs from its namesake here becomes a chat of its own. */
  async import(file: Blob): Promise<{ added: number; known: number; unreadable: number }> {
    if (file.size > LARGEST_IMPORT) throw new Error("it is larger than 256 MB, so it is not a file of exported chats");
    const content: unknown = await new Response(file).json().catch(() => undefined);
    const records: unknown = isRecord(content) && content["gunnelChats"];
    if (!Array.isArray(records)) throw new Error("it was not made by Export, or is cut short");
    const chats = records.filter(isChat);
    const present = new Set(this.chats.map((chat) => JSON.stringify(chat.messages)));
    const fresh = chats.filter((chat) => !present.has(JSON.stringify(chat.messages)));
    for (const chat of fresh) {
      chat.id = randomId();
      this.#chats.set(chat.id, chat);
      this.#unsaved.add(chat);
    }
    await this.flush();
    return { added: fresh.length, known: chats.length - fresh.length, unreadable: records.length - chats.length };
  }

  // The check and the write share a transaction, so no other tab can come between them.
  async #write(database: IDBPDatabase, chat: Chat): Promise<void> {
    const { store, done } = database.transaction(STORE, "readwrite", { durability: "strict" });
    const put = async () => {
      const stored: unknown = await store.get(chat.id);
      const copy = isUntouched(stored, chat) ? {} : { id: randomId(), title: `${chat.title} (copy)` };
      const changes = { ...copy, revision: randomId() };
      await store.put({ ...chat, ...changes });
      return { stored, changes };
    };
    const [{ stored, changes }] = await Promise.all([put(), done]);
    const { id } = chat;
    Object.assign(chat, changes);
    this.#chats.set(chat.id, chat);
    this.#otherTabs.postMessage(chat.id);
    if (chat.id === id) return;
    this.#chats.delete(id);
    this.#take(id, stored);
    this.#events.copied(chat);
  }

  #take(id: unknown, record: unknown): void {
    if (typeof id === "string") {
      const held = this.#chats.get(id);
      if (held && (this.#unsaved.has(held) || (isChat(record) && record.revision === held.revision))) return;
      this.#chats.delete(id);
    }
    this.#unreadable.delete(id);
    if (isChat(record)) this.#chats.set(record.id, record);
    else if (record !== undefined) this.#unreadable.set(id, record);
  }

  // Each job opens the database at whatever version it has, and closes it, so that a newer release in another tab
  // is neither blocked from upgrading it nor locks this one out.
  #enqueue<Result>(job: (database: IDBPDatabase) => Promise<Result>): Promise<Result> {
    this.#running++;
    const result = this.#queue.then(async () => {
      const database = await openDB(DATABASE, undefined, {
        upgrade: (created) => void created.createObjectStore(STORE, { keyPath: "id" }),
      });
      return job(database).finally(() => {
        database.close();
      });
    });
    const settled = () => {
      this.#running--;
      this.#events.changed();
    };
    this.#queue = result.then(settled, settled);
    return result;
  }
}

function isUntouched(stored: unknown, chat: Chat): boolean {
  return stored === undefined || (isChat(stored) && stored.revision === chat.revision);
}
