// Chats to and from files.
import { isChat, isRecord, randomId } from "./chat.ts";
import { download } from "./dom.ts";
import type { Library } from "./library.ts";
import { notify } from "./notices.ts";
import { askToKeepStorage } from "./storage.ts";
import { countText, errorText } from "./words.ts";

const LARGEST_FILE = 256e6;

/** As few files as Import can take. */
export function exportedFiles(records: readonly unknown[], largest = LARGEST_FILE): Blob[] {
  const files: Blob[][] = [[]];
  const wrap = (parts: Blob[]) => {
    const items = parts.flatMap((part) => [",\n", part]).slice(1);
    return new Blob(['{"gunnelChats": [\n', ...items, "\n]}\n"], { type: "application/json" });
  };
  const room = largest - wrap([]).size;
  let bytes = 0;
  for (const record of records) {
    const part = new Blob([JSON.stringify(record, null, 1)]);
    if (bytes > 0 && bytes + part.size > room) {
      files.push([]);
      bytes = 0;
    }
    files.at(-1)?.push(part);
    bytes += part.size + ",\n".length;
  }
  return files.map(wrap);
}

export function exportChats(library: Library): void {
  const day = new Date().toISOString().slice(0, 10);
  exportedFiles([...library.chats, ...library.unreadable]).forEach((file, index) => {
    download(`gunnel-chats-${day}${index > 0 ? `-${String(index + 1)}` : ""}.json`, file);
  });
}

async function recordsIn(file: File): Promise<unknown[]> {
  if (file.size > LARGEST_FILE) throw new Error("it is larger than 256 MB, so it is not a file of exported chats");
  const content: unknown = await new Response(file).json().catch(() => undefined);
  const records: unknown = isRecord(content) && content["gunnelChats"];
  if (!Array.isArray(records)) throw new Error("it was not made by Export, or is cut short");
  return records as unknown[];
}

/** Adds the chats of an exported file. One that differs from its namesake here becomes a chat of its own. */
export async function importChats(library: Library, file: File): Promise<void> {
  try {
    const records = await recordsIn(file);
    const chats = records.filter(isChat);
    const present = new Set(library.chats.map((chat) => JSON.stringify(chat.messages)));
    const fresh = chats.filter((chat) => !present.has(JSON.stringify(chat.messages)));
    for (const chat of fresh) chat.id = randomId();
    askToKeepStorage();
    await library.save(fresh);
    const [known, unreadable] = [chats.length - fresh.length, records.length - chats.length];
    const parts = [
      `Imported ${countText(fresh.length, "chat")}.`,
      known > 0 && `Skipped ${String(known)} already here.`,
      unreadable > 0 && `Left out ${String(unreadable)} that this version cannot read; keep the file.`,
    ];
    notify("chats", { text: parts.filter(Boolean).join(" ") });
  } catch (error) {
    notify("chats", { text: `Could not import ${file.name}: ${errorText(error)}`, isError: true });
  }
}
