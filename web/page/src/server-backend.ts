// The one model of the `gunnel serve` that this page came from.
import {
  type Backend,
  type Gpu,
  type Model,
  type Piece,
  PromptTooLong,
  type Sampling,
  type StoredModel,
} from "./backend.ts";
import { call, events, ServerError } from "./server-api.ts";

interface Listing {
  id: string;
  meta: {
    n_ctx: number;
    completions: boolean;
    device: string;
    software: boolean;
    sampling: Sampling;
    vision?: boolean;
  };
}

interface Chunk {
  choices: { delta: { content?: string | null; reasoning_content?: string }; finish_reason: Piece["finish"] }[];
  timings?: { predicted_n: number; predicted_per_second: number };
}

async function fetchListing(): Promise<Listing> {
  for (;;) {
    try {
      return ((await (await call("v1/models")).json()) as { data: [Listing] }).data[0];
    } catch (error) {
      if (!(error instanceof ServerError) || error.code !== "loading") throw error;
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

function modelOf(listing: Listing): Model {
  const { id, meta } = listing;
  if (!meta.completions) throw new Error(`${id} gives embeddings but no text. Start the server with a chat model.`);
  const counts = new Map<string, number>(); // each turn counts all that came before it
  const model: Model = {
    name: id,
    gpu: { name: meta.device, software: meta.software },
    context: meta.n_ctx,
    seesPictures: meta.vision === true,
    defaults: { ...meta.sampling, context: meta.n_ctx },
    async latest() {
      const now = await fetchListing();
      return now.id === id && JSON.stringify(now.meta) === JSON.stringify(meta) ? model : modelOf(now);
    },
    async countTokens(content) {
      const count =
        counts.get(content) ?? ((await (await call("tokenize", { content })).json()) as { tokens: [] }).tokens.length;
      counts.set(content, count);
      return count;
    },
    async *reply(messages, sampling, signal) {
      try {
        const response = await call("v1/chat/completions", { model: id, messages, ...sampling, stream: true }, signal);
        for await (const { choices, timings } of events(response) as AsyncIterable<Chunk>) {
          yield {
            text: choices[0]?.delta.content ?? "",
            reasoning: choices[0]?.delta.reasoning_content ?? "",
            tokens: timings?.predicted_n ?? 0,
            tokensPerSecond: timings?.predicted_per_second ?? 0,
            finish: choices[0]?.finish_reason ?? null,
          };
        }
      } catch (error) {
        if (!(error instanceof ServerError)) throw error;
        if (error.status === 413)
          throw new PromptTooLong("The message is larger than the server takes", "Attach fewer or smaller files.");
        if (error.code !== "context_length_exceeded") throw error;
        throw new PromptTooLong(error.message, "Edit the message, or start the server with a larger context.");
      }
    },
    unload: () => Promise.resolve(),
  };
  return model;
}

export class ServerBackend implements Backend {
  #name = "";

  onlyModel(): string {
    return this.#name;
  }

  async gpu(): Promise<Gpu> {
    const listing = await fetchListing();
    this.#name = listing.id;
    return modelOf(listing).gpu;
  }

  async load(): Promise<Model> {
    return modelOf(await fetchListing());
  }

  storedModels(): Promise<StoredModel[]> {
    return Promise.resolve([]);
  }

  deleteModel(): Promise<void> {
    return Promise.resolve();
  }
}
