// The saved chats: all in memory, written through to IndexedDB, and kept in step between tabs.
import { type IDBPDatabase, openDB } from "idb";
import { type Chat, isChat, isRecord, type Marks, randomId } from "./chat.ts";

const DATABASE = "gunnel-chats";
const STORE = "chats";
const CHECKPOINT_MS = 1000;

interface Changes {
  hasNewMessages: boolean;
  marks: Marks;
}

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
  readonly #unsaved = new Map<Chat, Changes>();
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

  /** Newest first, without the deleted ones. */
  get chats(): Chat[] {
    return this.#newestFirst.filter((chat) => !chat.deleted);
  }

  get deleted(): Chat[] {
    return this.#newestFirst.filter((chat) => chat.deleted);
  }

  get unreadable(): unknown[] {
    return [...this.#unreadable.values()];
  }

  get #newestFirst(): Chat[] {
    return [...this.#chats.values()].sort((a, b) => b.updated - a.updated);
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

  async save(chats: readonly Chat[]): Promise<void> {
    for (const chat of chats) {
      this.#chats.set(chat.id, chat);
      this.#note(chat, { hasNewMessages: true, marks: {} });
    }
    await this.flush();
  }

  /** For a chat that changes many times a second. */
  saveSoon(chat: Chat): void {
    this.#note(chat, { hasNewMessages: true, marks: {} });
    this.#checkpoint ??= window.setTimeout(() => void this.flush(), CHECKPOINT_MS);
  }

  /** Leaves the messages and the revision alone, so that a tab which is writing them goes on undisturbed. */
  async mark(chat: Chat, marks: Marks): Promise<void> {
    Object.assign(chat, marks);
    this.#note(chat, { hasNewMessages: false, marks });
    this.#events.changed();
    await this.flush();
  }

  /** Writes every unsaved chat. One that fails stays in memory, and is tried again with the next. */
  async flush(): Promise<void> {
    clearTimeout(this.#checkpoint);
    this.#checkpoint = undefined;
    let failure: unknown;
    await this.#enqueue(async (database) => {
      for (const chat of [...this.#unsaved.keys()]) {
        const changes = this.#unsaved.get(chat);
        if (!changes) continue;
        this.#unsaved.delete(chat);
        await this.#write(database, chat, changes).catch((error: unknown) => {
          const later = this.#unsaved.get(chat);
          this.#unsaved.set(chat, changes);
          if (later) this.#note(chat, later);
          failure = error;
        });
      }
    }).catch((error: unknown) => (failure = error));
    this.#events.saveFailed(failure);
  }

  /** Removes deleted chats for good, but none that another tab has restored or changed meanwhile. */
  async erase(chats: readonly Chat[]): Promise<void> {
    await this.#enqueue(async (database) => {
      for (const chat of chats) {
        const { store, done } = database.transaction(STORE, "readwrite");
        const remove = async () => {
          const stored: unknown = await store.get(chat.id);
          const isRestored = isChat(stored) && !stored.deleted && !this.#unsaved.has(chat);
          if (isRestored || !isUntouched(stored, chat)) return stored;
          await store.delete(chat.id);
          return undefined;
        };
        const [left] = await Promise.all([remove(), done]);
        if (left === undefined) this.#unsaved.delete(chat);
        this.#take(chat.id, left);
        this.#otherTabs.postMessage(chat.id);
      }
    });
    await this.flush(); // there may be room now
  }

  #note(chat: Chat, { hasNewMessages, marks }: Changes): void {
    const earlier = this.#unsaved.get(chat);
    this.#unsaved.set(chat, {
      hasNewMessages: hasNewMessages || earlier?.hasNewMessages === true,
      marks: { ...earlier?.marks, ...marks },
    });
  }

  // The check and the write share a transaction, so no other tab can come between them.
  async #write(database: IDBPDatabase, chat: Chat, { hasNewMessages, marks }: Changes): Promise<void> {
    const { store, done } = database.transaction(STORE, "readwrite", { durability: "strict" });
    const put = async () => {
      const stored: unknown = await store.get(chat.id);
      if (!hasNewMessages && isChat(stored)) {
        await store.put({ ...stored, ...marks });
        return { stored: { ...stored, ...marks } };
      }
      const copy = isUntouched(stored, chat) ? undefined : { id: randomId(), title: `${chat.title} (copy)` };
      const identity = { ...copy, revision: randomId() };
      const shared = !copy && isChat(stored) ? { ...sharedMarks(stored), ...sharedMarks(marks) } : {};
      await store.put({ ...chat, ...shared, ...identity });
      return { stored, identity };
    };
    const [{ stored, identity }] = await Promise.all([put(), done]);
    const { id } = chat;
    Object.assign(chat, identity);
    this.#otherTabs.postMessage(chat.id);
    if (!identity) return this.#take(id, stored);
    this.#chats.set(chat.id, chat);
    if (chat.id === id) return;
    this.#chats.delete(id);
    this.#take(id, stored);
    this.#events.copied(chat);
  }

  #take(id: unknown, record: unknown): void {
    const held = typeof id === "string" ? this.#chats.get(id) : undefined;
    if (held && isChat(record)) {
      Object.assign(held, sharedMarks(record), sharedMarks(this.#unsaved.get(held)?.marks ?? {}));
      if (record.revision === held.revision) return;
      // A reply that grows elsewhere does not pull this tab back to its thread.
      if (record.messages.length === held.messages.length) record.leaf = held.leaf;
    }
    if (held && this.#unsaved.has(held)) return;
    if (held) this.#chats.delete(held.id);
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

/** Those that all tabs agree on. Each shows the thread that it likes. */
function sharedMarks({ title, deleted }: Marks): Marks {
  return { ...(title !== undefined && { title }), ...(deleted !== undefined && { deleted }) };
}

function isUntouched(stored: unknown, chat: Chat): boolean {
  return stored === undefined || (isChat(stored) && stored.revision === chat.revision);
}
