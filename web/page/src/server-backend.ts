// The models of the `gunnel serve` that this page came from.
import {
  type Backend,
  type Gpu,
  type Model,
  type OfferedModel,
  type Piece,
  PromptTooLong,
  type Sampling,
  type Source,
  type StoredModel,
} from "./backend.ts";
import { call, events, ServerError } from "./server-api.ts";
import { recall, remember } from "./storage.ts";

interface Listing {
  id: string;
  meta: {
    n_ctx: number;
    completions: boolean;
    embeddings: boolean;
    device: string;
    software: boolean;
    sampling: Sampling;
    vision?: boolean;
    size: number;
    loaded: boolean;
  };
}

interface Chunk {
  choices: { delta: { content?: string | null; reasoning_content?: string }; finish_reason: Piece["finish"] }[];
  timings?: { predicted_n: number; predicted_per_second: number };
}

async function fetchListings(): Promise<Listing[]> {
  for (;;) {
    try {
      return ((await (await call("v1/models")).json()) as { data: Listing[] }).data;
    } catch (error) {
      if (!(error instanceof ServerError) || error.code !== "loading") throw error;
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

/** The model of that name, or else one that chats: best a loaded one, which takes no other's memory. */
function choose(listings: readonly Listing[], name: Source): Listing {
  const chatting = listings.filter(({ meta }) => meta.completions);
  const writers = chatting.filter(({ meta }) => !meta.embeddings);
  const chosen =
    chatting.find(({ id }) => id === name) ?? writers.find(({ meta }) => meta.loaded) ?? writers[0] ?? chatting[0];
  if (chosen) return chosen;
  throw new Error(
    `No text comes from ${listings.map(({ id }) => id).join(" or ")}. Start the server with a chat model.`,
  );
}

function traitsOf({ id, meta }: Listing): string {
  return JSON.stringify([id, meta.n_ctx, meta.device, meta.vision, meta.sampling]);
}

function modelOf(listing: Listing): Model {
  const { id, meta } = listing;
  const counts = new Map<string, number>(); // each turn counts all that came before it
  const model: Model = {
    name: id,
    gpu: { name: meta.device, software: meta.software },
    context: meta.n_ctx,
    seesPictures: meta.vision === true,
    defaults: { ...meta.sampling, context: meta.n_ctx },
    async latest() {
      const now = choose(await fetchListings(), id);
      return traitsOf(now) === traitsOf(listing) ? model : modelOf(now);
    },
    async countTokens(content) {
      const count =
        counts.get(content) ??
        ((await (await call("tokenize", { model: id, content })).json()) as { tokens: [] }).tokens.length;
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
  #listings: Listing[] = [];
  #preferred = "";

  offered(): { models: OfferedModel[]; preferred: string } {
    const models = this.#listings
      .filter(({ meta }) => meta.completions)
      .map(({ id, meta }) => ({ name: id, bytes: meta.size, context: meta.n_ctx, isLoaded: meta.loaded }));
    return { models, preferred: this.#preferred };
  }

  async gpu(): Promise<Gpu> {
    this.#listings = await fetchListings();
    const listing = choose(this.#listings, recall("server-model"));
    this.#preferred = listing.id;
    return modelOf(listing).gpu;
  }

  async load(source: Source): Promise<Model> {
    this.#listings = await fetchListings();
    const listing = choose(this.#listings, source);
    if (listing.id !== source) throw new Error("the server no longer has it. Choose another.");
    remember("server-model", listing.id);
    return modelOf(listing);
  }

  storedModels(): Promise<StoredModel[]> {
    return Promise.resolve([]);
  }

  deleteModel(): Promise<void> {
    return Promise.resolve();
  }
}
