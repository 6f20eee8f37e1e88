// The public face of a backend: checks arguments, and makes calls take turns.
import type { Backend, BackendOptions, Calls, Described, Emit, Events, Source } from "./backend.js";
import { bench } from "./bench.js";
import { embeddingList, readEmbeddingRequest } from "./embeddings.js";
import type { DecodeSound } from "./sound.js";
import { openStream } from "./stream.js";
import {
  type CallOptions,
  type EmbeddingRequest,
  type Embeddings,
  type Engine,
  GunnelError,
  type LoadOptions,
  type ModelSource,
  type TranscriptionOptions,
  type TranscriptionRequest,
  type Transcriptions,
} from "./types.js";

export type CreateBackend = (source: Source, options: BackendOptions, events: Events) => Backend;

const OPTIONS = [
  "powerPreference",
  "limits",
  "device",
  "worker",
  "context",
  "batch",
  "quant",
  "cache",
  "hub",
  "mmproj",
  "lora",
];

function checkSource(source: ModelSource): Source {
  if (typeof source === "string" || source instanceof URL) return String(source);
  // A FileList will do too.
  const files: unknown[] = source instanceof File ? [source] : Array.from(source ?? []);
  if (files.length && files.every((file) => file instanceof File)) return files;
  throw new GunnelError("argument", "load takes a URL, an hf:owner/name, a File or a list of Files");
}

function checkOptions(options: BackendOptions): void {
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown) throw new GunnelError("argument", `load has no option "${unknown}"; see LoadOptions for those it has`);
  for (const name of ["context", "batch"] as const) {
    const value = options[name];
    if (value !== undefined && !(Number.isInteger(value) && value > 0 && value < 2 ** 31))
      throw new GunnelError("argument", `${name} is ${value}; give a whole number of tokens above 0`);
  }
  if (
    options.mmproj !== undefined &&
    options.mmproj !== false &&
    !(typeof options.mmproj === "string" && options.mmproj)
  )
    throw new GunnelError("argument", "mmproj takes the name of a file beside the model, or false");
  if (options.worker && options.device)
    throw new GunnelError("argument", "a GPUDevice cannot be passed to a worker; leave out device or worker");
}

function checkTokens(tokens: readonly number[]): Int32Array<ArrayBuffer> {
  const ids = Int32Array.from(tokens ?? []);
  if (ids.length === tokens?.length && ids.every((id, at) => id === tokens[at])) return ids;
  throw new GunnelError("argument", "tokens must be a list of whole numbers");
}

// JSON would turn NaN into null, which asks for the default, and half a surrogate pair into an invalid escape.
function serialize(request: unknown): string {
  return JSON.stringify(request ?? null, (name, value: unknown) => {
    if (typeof value === "number" && !Number.isFinite(value))
      throw new GunnelError("argument", `"${name}" is ${value}; give a finite number, or leave it out`);
    return typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\ufffd") : value;
  });
}

// A fault in the page's callback must not unwind the module.
function shielded<T>(callback?: (value: T) => void): (value: T) => void {
  return (value) => {
    try {
      callback?.(value);
    } catch (error) {
      console.error(error);
    }
  };
}

class Turns {
  #backend?: Backend;
  #queue: Promise<unknown> = Promise.resolve();
  readonly #disposed = new AbortController();

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  /** Rejects as soon as it is aborted, even while it waits for its turn. */
  call<K extends keyof Calls>(
    name: K,
    argument: Calls[K][0],
    given?: AbortSignal,
    emit: Emit = () => {},
  ): Promise<Calls[K][1]> {
    const signal = AbortSignal.any(given ? [given, this.#disposed.signal] : [this.#disposed.signal]);
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = () => reject(signal.reason);
      signal.addEventListener("abort", abort);
      this.#queue = this.#queue
        .then(async () => signal.aborted || resolve(await this.#backend!.call(name, argument, signal, emit)))
        .catch(reject)
        .finally(() => signal.removeEventListener("abort", abort));
    });
  }

  async dispose(): Promise<void> {
    this.#disposed.abort(new GunnelError("argument", "the engine was disposed; load the model again"));
    this.#queue = this.#queue.then(() => this.#backend?.close()).finally(() => (this.#backend = undefined));
    await this.#queue;
  }
}

function completions<Typed>(turns: Turns, chat: boolean): Typed {
  async function create(request?: { stream?: unknown }, { signal }: CallOptions = {}) {
    const argument = { chat, request: serialize(request) };
    if (request?.stream === true)
      return openStream((emit, stop) => turns.call("complete", argument, stop, emit), signal);
    let whole: unknown;
    await turns.call("complete", argument, signal, (reply) => (whole = reply));
    return whole;
  }
  return { create } as Typed;
}

function transcriptions(
  turns: Turns,
  model: () => Described["model"],
  translate: boolean,
  decode?: DecodeSound,
): Transcriptions {
  async function create(request?: TranscriptionRequest, options?: TranscriptionOptions) {
    if (!model().transcribes) throw new GunnelError("unsupported", "this model cannot transcribe; load Whisper");
    const { createTranscription } = await import("./speech.js");
    return createTranscription(
      { decode, serialize, call: (job, signal, emit) => turns.call("transcribe", { ...job, translate }, signal, emit) },
      request,
      options,
    );
  }
  return { create } as Transcriptions;
}

/** Without `decodeSound`, the page decodes recordings. */
export async function loadEngine(
  createBackend: CreateBackend,
  source: ModelSource,
  given: LoadOptions,
  decodeSound?: DecodeSound,
): Promise<Engine> {
  const { signal, onProgress, onNotice = (notice) => console.warn(`gunnel: ${notice.message}`), lora, ...rest } = given;
  const options: BackendOptions = lora === undefined ? rest : { ...rest, lora: checkSource(lora) };
  if (lora === source) throw new GunnelError("argument", "lora names the model itself; give its adapter");
  checkOptions(options);
  let described: Described;
  const events: Events = {
    progress: shielded(onProgress),
    notice: shielded(onNotice),
    described: (latest) => (described = latest),
  };
  const turns = new Turns(createBackend(checkSource(source), options, events));
  try {
    await turns.call("load", null, signal);
  } catch (error) {
    await turns.dispose();
    throw error;
  }
  const engine: Engine = {
    get adapter() {
      return described.adapter;
    },
    get model() {
      return described.model;
    },
    chat: { completions: completions(turns, true) },
    completions: completions(turns, false),
    embeddings: {
      async create(request: EmbeddingRequest, call?: CallOptions) {
        const job = readEmbeddingRequest(request, described.model);
        const embedded = await turns.call("embed", job, call?.signal);
        return embeddingList(embedded, described.model.name, job.dimensions, request.encoding_format);
      },
    } as Embeddings,
    async rerank(request, call) {
      if (!described.model.reranks)
        throw new GunnelError("unsupported", "this model gives no scores for reranking; load a cross-encoder");
      return turns.call("rerank", serialize(request), call?.signal);
    },
    audio: {
      transcriptions: transcriptions(turns, () => described.model, false, decodeSound),
      translations: transcriptions(turns, () => described.model, true, decodeSound),
    },
    async tokenize(text, { special = true } = {}) {
      if (typeof text !== "string") throw new GunnelError("argument", "tokenize takes a string");
      return turns.call("tokenize", { text, special });
    },
    detokenize: async (tokens) => turns.call("detokenize", checkTokens(tokens)),
    logits: async (tokens, call) => turns.call("logits", checkTokens(tokens), call?.signal),
    bench: (options = {}) => bench(engine, options),
    memory: () => turns.call("memory", null),
    dispose: () => turns.dispose(),
  };
  return engine;
}
