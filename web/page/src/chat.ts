// A chat as it is stored and exported (docs/chat-page.md). Every later release must read this format.

export const FORMAT = 1;

/** How a reply ended: by itself, at the length limit, on a full context, by the user's wish, or by a failure. */
export type Ending = "done" | "limit" | "context" | "stopped" | "error";

export interface ChatMessage {
  role: "user" | "assistant";
  content: string;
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
}

/** The messages form a tree that only grows: retry and edit add a sibling, and so lose nothing. */
export interface Chat {
  format: typeof FORMAT;
  id: string;
  /** New at each save, which is how a tab finds out that another has written. */
  revision: string;
  title: string;
  /** Milliseconds since 1970. */
  updated: number;
  messages: ChatMessage[];
  /** The last message of the thread on show; -1 for none. */
  leaf: number;
}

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

function isMessage(value: unknown, index: number): boolean {
  return (
    isRecord(value) &&
    (value["role"] === "user" || value["role"] === "assistant") &&
    isIndexBelow(value["parent"], index) &&
    hasTypes(value, { content: "string" }) &&
    hasTypes(
      value,
      {
        reasoning: "string",
        model: "string",
        ending: "string",
        error: "string",
        tokensPerSecond: "number",
        forgotten: "number",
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
    Array.isArray(messages) &&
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

/** Shows the newest thread that passes through `index`. */
export function showVersion(chat: Chat, index: number): void {
  const descendants = new Set([index]);
  chat.leaf = index;
  chat.messages.forEach(({ parent }, candidate) => {
    if (descendants.has(parent)) descendants.add((chat.leaf = candidate));
  });
}

export function addMessage(chat: Chat, message: ChatMessage): void {
  chat.leaf = chat.messages.push(message) - 1;
  chat.updated = Date.now();
  chat.title ||= /^.{0,60}/u.exec(message.content.trim().replace(/\s+/g, " "))?.[0] ?? "";
}
