// From a chat's thread to the messages that a model is sent.
import type { Message, Part } from "./backend.ts";
import type { Attachment, ChatMessage } from "./chat.ts";

function hasFailed(message: ChatMessage | undefined): boolean {
  return message?.role === "assistant" && (message.ending === "error" || !message.content.trim());
}

/** Without failed or empty replies and their questions, since many templates want the roles to alternate. */
export function answeredTurns(history: readonly ChatMessage[]): ChatMessage[] {
  return history.filter((message, index) => !hasFailed(message) && !hasFailed(history[index + 1]));
}

export function picturesIn({ attachments = [] }: ChatMessage): Attachment[] {
  return attachments.filter(({ kind }) => kind === "picture");
}

function quoteFile({ name, content }: Attachment): string {
  const longestRun = (content.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2);
  const fence = "`".repeat(longestRun + 1);
  return `${name}:\n${fence}\n${content.replace(/\n$/, "")}\n${fence}`;
}

export function messageOf(message: ChatMessage, seesPictures: boolean): Message {
  const { role, content, reasoning, attachments = [] } = message;
  const quoted = attachments.map((file) => {
    if (file.kind === "text") return quoteFile(file);
    return seesPictures ? "" : `[A picture that you cannot see: ${file.name}]`;
  });
  const text = [...quoted, content].filter(Boolean).join("\n\n");
  const pictures = seesPictures ? picturesIn(message) : [];
  const parts = pictures.map(({ content: url }): Part => ({ type: "image_url", image_url: { url } }));
  if (text) parts.push({ type: "text", text });
  return { role, content: pictures.length > 0 ? parts : text, ...(reasoning && { reasoning_content: reasoning }) };
}
