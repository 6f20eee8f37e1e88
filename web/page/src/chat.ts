// A chat as it is stored and exported (docs/chat-page.md). Every later release must read this format.

export const FORMAT = 1;

/** How a reply ended: by itself, at the length limit, on a full context, by the user's wish, or by a failure. */
export type Ending = "done" | "limit" | "context" | "stopped" | "error";

export interface Attachment {
  kind: "text" | "picture";
  name: string;
  /** The file's text, or the picture as a `data:` address. */
  content: string;
}

export interface ChatMessage {
  role: "user" | "assistant";
  content: string;
  attachments?: Attachment[];
  /** What the model wrote before its answer. */
  reasoning?: string;
  /** The index of the message that this one follows, which is a lower one; -1 for none. */
  parent: number;
  model?: string;
  /** Absent while the reply grows, and so also if its tab closed meanwhile. */
  ending?: Ending;
  error?: string;
  tokensPerSecond?: number;
  /** How many of the oldest messages the model did not see. */
  forgotten?: number;
  /** How many pictures were left out, as the model cannot see. */
  unseenPictures?: number;
}

/** The messages form a tree that only grows: retry and edit add a sibling, and so lose nothing. */
export interface Chat {
  format: typeof FORMAT;
  id: string;
  /** New whenever the messages are saved, which is how a tab finds out that another has written. */
  revision: string;
  title: string;
  /** Milliseconds since 1970. */
  updated: number;
  messages: ChatMessage[];
  /** The last message of the thread on show; -1 for none. */
  leaf: number;
  /** The leaves that were on show before, the latest last. */
  earlierLeaves?: number[];
  /** A deleted chat stays until it is erased. */
  deleted?: boolean;
}

/** What can change while another tab writes the messages. */
export type Marks = Partial<Pick<Chat, "title" | "deleted" | "leaf" | "earlierLeaves">>;

export function randomId(): string {
  // crypto.randomUUID is missing on plain http, where the page must still come up to explain itself.
  return [...crypto.getRandomValues(new Uint32Array(3))].map((word) => word.toString(36)).join("");
}

export function newChat(): Chat {
  return { format: FORMAT, id: randomId(), revision: "", title: "", updated: Date.now(), messages: [], leaf: -1 };
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

function isIndexBelow(value: unknown, limit: number): boolean {
  return typeof value === "number" && Number.isInteger(value) && value >= -1 && value < limit;
}

function hasTypes(record: Record<string, unknown>, types: Record<string, string>, optional = false): boolean {
  return Object.entries(types).every(
    ([key, type]) => typeof record[key] === type || (optional && record[key] === undefined),
  );
}

function isOptionalList(value: unknown, isItem: (item: unknown) => boolean): boolean {
  return value === undefined || (Array.isArray(value) && value.every(isItem));
}

function isAttachment(value: unknown): boolean {
  if (!isRecord(value) || !hasTypes(value, { name: "string", content: "string" })) return false;
  // An imported chat must not make a server fetch an address.
  const isPicture = value["kind"] === "picture" && /^data:image\/\w+;base64,/.test(String(value["content"]));
  return isPicture || value["kind"] === "text";
}

function isMessage(value: unknown, index: number): boolean {
  return (
    isRecord(value) &&
    (value["role"] === "user" || value["role"] === "assistant") &&
    isIndexBelow(value["parent"], index) &&
    hasTypes(value, { content: "string" }) &&
    isOptionalList(value["attachments"], isAttachment) &&
    hasTypes(
      value,
      {
        reasoning: "string",
        model: "string",
        ending: "string",
        error: "string",
        tokensPerSecond: "number",
        forgotten: "number",
        unseenPictures: "number",
      },
      true,
    )
  );
}

export function isChat(value: unknown): value is Chat {
  if (!isRecord(value) || value["format"] !== FORMAT) return false;
  const messages = value["messages"];
  return (
    hasTypes(value, { id: "string", revision: "string", title: "string", updated: "number" }) &&
    hasTypes(value, { deleted: "boolean" }, true) &&
    Array.isArray(messages) &&
    isOptionalList(value["earlierLeaves"], (leaf) => isIndexBelow(leaf, messages.length)) &&
    messages.every(isMessage) &&
    isIndexBelow(value["leaf"], messages.length)
  );
}

/** The messages from the first to `leaf`, each with its index. */
export function thread(chat: Chat, leaf = chat.leaf): { index: number; message: ChatMessage }[] {
  const path = [];
  for (let index = leaf, message; (message = chat.messages[index]); index = message.parent)
    path.push({ index, message });
  return path.reverse();
}

/** For each parent, the indices of the messages that follow it, oldest first. */
export function versionsByParent(chat: Chat): Map<number, number[]> {
  const versions = new Map<number, number[]>();
  chat.messages.forEach(({ parent }, index) => {
    versions.set(parent, versions.get(parent) ?? []);
    versions.get(parent)?.push(index);
  });
  return versions;
}

function descendants(chat: Chat, index: number): Set<number> {
  const found = new Set([index]);
  chat.messages.forEach(({ parent }, candidate) => {
    if (found.has(parent)) found.add(candidate);
  });
  return found;
}

function turnTo(chat: Chat, leaf: number): Marks {
  const others = (chat.earlierLeaves ?? []).filter((earlier) => earlier !== chat.leaf);
  return { leaf, earlierLeaves: [...others, chat.leaf] };
}

/** The marks that show message `index`, in the thread through it that was last on show, or else in the newest. */
export function showingVersion(chat: Chat, index: number): Marks {
  const below = descendants(chat, index);
  const last = [...(chat.earlierLeaves ?? []), chat.leaf].findLast((leaf) => below.has(leaf)) ?? index;
  return turnTo(chat, [...descendants(chat, last)].at(-1) ?? last);
}

export function addMessage(chat: Chat, message: ChatMessage): void {
  if (message.parent !== chat.leaf) Object.assign(chat, turnTo(chat, message.parent));
  chat.leaf = chat.messages.push(message) - 1;
  chat.updated = Date.now();
  const subject = message.content.trim() || (message.attachments?.[0]?.name ?? "");
  chat.title ||= /^.{0,60}/u.exec(subject.replace(/\s+/g, " "))?.[0] ?? "";
}
