import { deleteCachedModel, describeAdapter, type Engine, GunnelError, listCachedModels, load } from "gunnel";
import { type Backend, type Model, PromptTooLong } from "./backend.ts";

// The usual 512 and 128 tokens would take a software adapter many minutes.
const SHORT_BENCHMARK = { promptTokens: 16, replyTokens: 8, repetitions: 1 };

function modelOf(engine: Engine): Model {
  const { context, sampling: defaults } = engine.model;
  return {
    gpu: engine.adapter,
    context,
    defaults,
    countTokens: async (text) => (await engine.tokenize(text, { special: false })).length,
    async *reply(messages, sampling, signal) {
      try {
        const chunks = await engine.chat.completions.create({ messages, ...sampling, stream: true }, { signal });
        for await (const { choices, timings } of chunks) {
          yield {
            text: choices[0]?.delta.content ?? "",
            reasoning: choices[0]?.delta.reasoning_content ?? "",
            tokens: timings.predicted_n,
            tokensPerSecond: timings.predicted_per_second,
            finish: choices[0]?.finish_reason ?? null,
          };
        }
      } catch (error) {
        if (!(error instanceof GunnelError) || error.code !== "limit") throw error;
        throw new PromptTooLong(error.message, "Edit the message, or raise the context in Settings.");
      }
    },
    benchmark(signal) {
      const full = { promptTokens: Math.min(512, context - 1), replyTokens: Math.min(128, context - 1) };
      return engine.bench({ ...(engine.adapter.software ? SHORT_BENCHMARK : full), signal });
    },
    unload: () => engine.dispose(),
  };
}

export const browserBackend: Backend = {
  gpu: describeAdapter,
  load: async (source, settings, events) => modelOf(await load(source, { ...settings, ...events, worker: true })),
  storedModels: listCachedModels,
  deleteModel: deleteCachedModel,
};
