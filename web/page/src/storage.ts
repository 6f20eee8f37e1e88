// What the page keeps besides chats and models. A browser may block all of it, and then nothing is remembered.
import { type IDBPDatabase, openDB } from "idb";

const STORE = "values";

export function recall(name: string): string {
  try {
    return localStorage.getItem(`gunnel.${name}`) ?? "";
  } catch {
    return "";
  }
}

/** Returns false if the browser refuses. */
export function remember(name: string, value: string): boolean {
  try {
    if (value) localStorage.setItem(`gunnel.${name}`, value);
    else localStorage.removeItem(`gunnel.${name}`);
    return true;
  } catch {
    return false;
  }
}

let queue: Promise<unknown> = Promise.resolve();

function withDatabase<Result>(job: (database: IDBPDatabase) => Promise<Result>): Promise<Result> {
  const result = queue.then(async () => {
    const database = await openDB("gunnel-page", undefined, {
      upgrade: (created) => void created.createObjectStore(STORE),
    });
    return job(database).finally(() => database.close());
  });
  queue = result.catch(() => undefined);
  return result;
}

/** For what is too large for localStorage, or is no text. */
export function recallValue(name: string): Promise<unknown> {
  return withDatabase((database) => database.get(STORE, name)).catch(() => undefined);
}

/** Without a value, forgets. Returns false if the browser refuses. */
export function rememberValue(name: string, value?: unknown): Promise<boolean> {
  const write = (database: IDBPDatabase): Promise<unknown> =>
    value === undefined ? database.delete(STORE, name) : database.put(STORE, value, name);
  return withDatabase(write).then(
    () => true,
    () => false,
  );
}

let hasAsked = false;

/** A browser short of space would otherwise clear chats and models. Firefox asks the user, hence only once. */
export function askToKeepStorage(): void {
  if (hasAsked || !isSecureContext) return;
  hasAsked = true;
  navigator.storage.persist().catch(() => undefined);
}
