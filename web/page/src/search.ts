// Finds chats by their words, in any letter case and with or without accents.
import type { Chat, ChatMessage } from "./chat.ts";

export interface Match {
  chat: Chat;
  /** The first message with one of the words, and the text around it. */
  place?: { index: number; excerpt: string };
}

const foldedTexts = new WeakMap<ChatMessage, { content: string; folded: string }>();

function fold(text: string): string {
  return text
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC")
    .toLowerCase();
}

function textOf({ content, attachments = [] }: ChatMessage): string {
  const files = attachments.map((file) => (file.kind === "text" ? `${file.name}\n${file.content}` : file.name));
  return [content, ...files].join("\n");
}

function foldedText(message: ChatMessage): string {
  let known = foldedTexts.get(message);
  if (known?.content !== message.content) known = { content: message.content, folded: fold(textOf(message)) };
  foldedTexts.set(message, known);
  return known.folded;
}

function placeOf(word: string, { messages }: Chat): Match["place"] {
  const index = messages.findIndex((message) => foldedText(message).includes(word));
  const message = messages[index];
  if (!message) return undefined;
  const start = Math.max(0, foldedText(message).indexOf(word) - 12);
  const around = textOf(message)
    .normalize("NFC")
    .slice(start, start + 80);
  return { index, excerpt: `${start > 0 ? "…" : ""}${around.replace(/\s+/g, " ")}` };
}

/** The chats that have every word of the query, in their title or in any version of a message. */
export function search(chats: readonly Chat[], query: string): Match[] {
  const words = fold(query).split(/\s+/).filter(Boolean);
  return chats.flatMap((chat) => {
    const places = words.filter((word) => !fold(chat.title).includes(word)).map((word) => placeOf(word, chat));
    return places.every(Boolean) ? [{ chat, place: places[0] }] : [];
  });
}
