// Times real generation, as `gunnel bench` does: every token is sampled and reaches the caller.
import { type BenchOptions, type BenchResult, type Engine, GunnelError } from "./types.js";

function median(samples: number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  return sorted.length ? (sorted[sorted.length >> 1]! + sorted[(sorted.length - 1) >> 1]!) / 2 : 0;
}

export async function bench(engine: Engine, options: BenchOptions): Promise<BenchResult> {
  const { promptTokens = 512, replyTokens = 128, repetitions = 3, signal } = options;
  const counts = [promptTokens, replyTokens, repetitions - 1];
  if (!counts.every((count) => Number.isInteger(count) && count >= 0))
    throw new GunnelError("argument", "bench takes whole numbers of tokens, and at least one repetition");
  if (Math.max(promptTokens, replyTokens) >= engine.model.context)
    throw new GunnelError("limit", `the context holds ${engine.model.context} tokens; time fewer than that`);

  const time = async (promptLength: number, max_tokens: number) => {
    const prompt = Array.from({ length: promptLength }, (_, i) => (i * 7919 + 13) % engine.model.vocabulary);
    const request = { prompt, max_tokens, ignore_eos: true, cache_prompt: false };
    const { timings } = await engine.completions.create(request, { signal });
    return (timings.prompt_ms + timings.predicted_ms) / 1000;
  };
  const samples = { prefill: [] as number[], decode: [] as number[] };
  // Drivers finish a pipeline at its first use, and a GPU's clocks take a moment to rise.
  if (promptTokens) await time(promptTokens, 1);
  while (promptTokens && samples.prefill.length < repetitions)
    samples.prefill.push(promptTokens / (await time(promptTokens, 1)));
  if (replyTokens) await time(1, Math.min(replyTokens, 16));
  while (replyTokens && samples.decode.length < repetitions)
    samples.decode.push(replyTokens / (await time(1, replyTokens)));
  return { promptTokens, replyTokens, prefill: median(samples.prefill), decode: median(samples.decode), samples };
}
