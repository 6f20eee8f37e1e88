import { type Message, type Model, PromptTooLong, type Sampling } from "./backend.ts";
import type { ChatMessage } from "./chat.ts";
import { forgetMore, messagesToForget } from "./context.ts";
import { answeredTurns, messageOf, picturesIn } from "./prompt.ts";
import { sentence } from "./words.ts";

export interface ReplyRequest {
  /** Asked for at each reply, since a server may have restarted with another. */
  current: () => Promise<{ model: Model; title: string }>;
  system: string;
  history: readonly ChatMessage[];
  sampling: Sampling;
  signal: AbortSignal;
  onPiece: () => void;
}

async function stream(reply: ChatMessage, model: Model, messages: Message[], request: ReplyRequest): Promise<void> {
  const { sampling, signal } = request;
  for await (const piece of model.reply(messages, sampling, signal)) {
    signal.throwIfAborted();
    reply.content += piece.text;
    if (piece.reasoning) reply.reasoning = (reply.reasoning ?? "") + piece.reasoning;
    if (piece.tokens > 1 && piece.tokensPerSecond > 0) reply.tokensPerSecond = piece.tokensPerSecond;
    if (piece.finish === "stop") reply.ending = "done";
    if (piece.finish === "length") reply.ending = piece.tokens === sampling.max_tokens ? "limit" : "context";
    request.onPiece();
  }
}

async function streamWhatFits(reply: ChatMessage, request: ReplyRequest): Promise<void> {
  const { system } = request;
  const { model, title } = await request.current();
  request.signal.throwIfAborted();
  reply.model = title;
  const preamble: Message[] = system ? [{ role: "system", content: system }] : [];
  const history = answeredTurns(request.history);
  const turns = history.map((message) => messageOf(message, model.seesPictures));
  let forgotten = await messagesToForget(model, system, turns, history.at(-2)?.forgotten ?? 0);
  for (;;) {
    request.signal.throwIfAborted();
    if (forgotten > 0) reply.forgotten = forgotten;
    const unseen = model.seesPictures ? 0 : history.slice(forgotten).flatMap(picturesIn).length;
    if (unseen > 0) reply.unseenPictures = unseen;
    try {
      await stream(reply, model, [...preamble, ...turns.slice(forgotten)], request);
      return;
    } catch (error) {
      if (!(error instanceof PromptTooLong)) throw error;
      delete reply.forgotten;
      delete reply.unseenPictures;
      if (forgotten === turns.length - 1) throw error;
      forgotten = forgetMore(turns, forgotten);
    }
  }
}

/** Fills in `reply`. However it ends, the text so far stays and `ending` says why. */
export async function writeReply(reply: ChatMessage, request: ReplyRequest): Promise<void> {
  // Stop takes effect at once, even while the engine is busy bringing back a lost GPU.
  const stopped = new Promise((resolve) => request.signal.addEventListener("abort", resolve));
  try {
    await Promise.race([streamWhatFits(reply, request), stopped]);
  } catch (error) {
    if (!request.signal.aborted) {
      const remedy = error instanceof PromptTooLong ? ` ${error.remedy}` : "";
      reply.ending = "error";
      reply.error = sentence(error) + remedy;
    }
  }
  reply.ending ??= "stopped";
}
