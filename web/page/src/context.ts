// Chooses what the model sees of a chat that has outgrown its context.
import type { Message, Model } from "./backend.ts";

// A guess at what a chat template adds. If it is too low the engine refuses the prompt, and more is forgotten.
const TEMPLATE_TOKENS_A_MESSAGE = 8;
const TOKENS_A_PICTURE = 256; // a guess too

async function tokensIn(model: Pick<Model, "countTokens">, content: Message["content"]): Promise<number> {
  if (typeof content === "string") return model.countTokens(content);
  let tokens = 0;
  for (const part of content) tokens += part.type === "text" ? await model.countTokens(part.text) : TOKENS_A_PICTURE;
  return tokens;
}

/**
 * How many of the oldest `turns` to leave out, so that a quarter of the context is free for the reply. Forgetting voids
 * the engine's cache, so this keeps to what was `forgottenBefore` while that fits, and then frees half at once.
 */
export async function messagesToForget(
  model: Pick<Model, "context" | "countTokens">,
  system: string,
  turns: readonly Message[],
  forgottenBefore: number,
): Promise<number> {
  let tokens = system ? (await model.countTokens(system)) + TEMPLATE_TOKENS_A_MESSAGE : 0;
  let fitsThreeQuarters = turns.length - 1;
  let fitsHalf = turns.length - 1;
  for (const [index, { role, content }] of [...turns.entries()].reverse()) {
    tokens += (await tokensIn(model, content)) + TEMPLATE_TOKENS_A_MESSAGE;
    if (tokens > model.context * 0.75) break;
    if (role !== "user") continue;
    fitsThreeQuarters = index;
    if (tokens <= model.context / 2) fitsHalf = index;
  }
  if (fitsThreeQuarters === 0) return 0;
  return turns[forgottenBefore]?.role === "user" && forgottenBefore >= fitsThreeQuarters ? forgottenBefore : fitsHalf;
}

/** Forgets half of the remaining turns, but never the last message. */
export function forgetMore(turns: readonly Message[], forgotten: number): number {
  const middle = (forgotten + turns.length) / 2;
  const next = turns.findIndex(({ role }, index) => role === "user" && index >= middle);
  return next < 0 ? turns.length - 1 : next;
}
