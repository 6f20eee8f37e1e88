import { deleteCachedModel, describeAdapter, type Engine, GunnelError, listCachedModels, load } from "gunnel";
import {
  type Backend,
  LoadFailure,
  type LoadEvents,
  type LoadSettings,
  type Model,
  PromptTooLong,
  type Source,
} from "./backend.ts";
import { explainFailure, inPageTerms } from "./load-failures.ts";

// The usual 512 and 128 tokens would take a software adapter many minutes.
const SHORT_BENCHMARK = { promptTokens: 16, replyTokens: 8, repetitions: 1 };
const LONGEST_DEFAULT_CONTEXT = 8192; // as LoadOptions states it

function modelOf(engine: Engine, settings: LoadSettings): Model {
  const { context, trainedContext, sampling } = engine.model;
  return {
    gpu: engine.adapter,
    context,
    seesPictures: engine.model.vision,
    defaults: { ...sampling, context: settings.context ? Math.min(trainedContext, LONGEST_DEFAULT_CONTEXT) : context },
    countTokens: async (text) => (await engine.tokenize(text, { special: false })).length,
    async *reply(messages, sampling, signal) {
      try {
        const request = { messages, ...sampling, stream: true as const };
        const chunks = await engine.chat.completions.create(request, { signal });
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
        if (!(error instanceof GunnelError)) throw error;
        if (error.code !== "limit") throw new Error(inPageTerms(error.message), { cause: error });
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

async function loadModel(source: Source, { update, ...settings }: LoadSettings, events: LoadEvents): Promise<Model> {
  const options = { ...settings, ...events, worker: true, cache: update ?? ("keep" as const) };
  const engine = await load(typeof source === "string" ? source : source.files, options).catch((error: unknown) => {
    throw error instanceof GunnelError ? explainFailure(error, source) : error;
  });
  if (engine.model.hasChatTemplate) return modelOf(engine, settings);
  await engine.dispose();
  throw new LoadFailure(
    "choice",
    "it cannot chat, as it has no chat template: it is made for embeddings, or only to continue a text. " +
      "Choose a model with “Instruct” or “Chat” in its name.",
  );
}

export const browserBackend: Backend = {
  gpu: describeAdapter,
  load: loadModel,
  storedModels: listCachedModels,
  deleteModel: deleteCachedModel,
};
