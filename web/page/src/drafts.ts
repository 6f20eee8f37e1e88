// What is written and not yet sent. Its text goes to localStorage, which a reload cannot overtake.
import type { Attachment, Chat } from "./chat.ts";
import { recall, recallValue, remember, rememberValue } from "./storage.ts";

// What the browser refused to store lasts as long as the tab.
const unstoredTexts = new Map<string, string>();
const unstoredFiles = new Map<string, Attachment[]>();

/** All chats that have not begun share one draft. */
export function draftKey({ id, messages }: Pick<Chat, "id" | "messages">): string {
  return `draft.${messages.length > 0 ? id : "new"}`;
}

export function editKey(chatId: string, index: number): string {
  return `edit.${chatId}.${String(index)}`;
}

export function draftText(key: string): string {
  return unstoredTexts.get(key) ?? recall(key);
}

export function keepDraftText(key: string, text: string): void {
  if (remember(key, text) || !text) unstoredTexts.delete(key);
  else unstoredTexts.set(key, text);
}

export async function draftFiles(key: string): Promise<Attachment[]> {
  return unstoredFiles.get(key) ?? ((await recallValue(key)) as Attachment[] | undefined) ?? [];
}

export async function keepDraftFiles(key: string, files: Attachment[]): Promise<void> {
  unstoredFiles.set(key, files);
  const isStored = await rememberValue(key, files.length > 0 ? files : undefined);
  if ((isStored || files.length === 0) && unstoredFiles.get(key) === files) unstoredFiles.delete(key);
}

export function hasUnstoredDrafts(): boolean {
  return unstoredTexts.size > 0 || [...unstoredFiles.values()].some((files) => files.length > 0);
}

export async function forgetDrafts(chat: Chat): Promise<void> {
  for (const index of chat.messages.keys()) keepDraftText(editKey(chat.id, index), "");
  keepDraftText(draftKey(chat), "");
  await keepDraftFiles(draftKey(chat), []);
}
