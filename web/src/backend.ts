// What an engine asks of the thread that runs it. All that passes through is plain data, so a worker can do the same.
import type { AdapterReport, LoadOptions, MemoryUse, ModelInfo, Notice, Progress, Reranking } from "./types.js";

export interface Described {
  adapter: AdapterReport;
  model: ModelInfo;
}

export interface EmbedJob {
  texts: (string | Int32Array<ArrayBuffer>)[];
  /** A gnl_pooling. */
  pooling: number;
  truncate: boolean;
  dimensions: number;
  inputType?: string;
}

export interface Embedded {
  /** One after another. */
  vectors: Float32Array;
  tokens: number;
}

export interface SpeechJob {
  request: string;
  translate: boolean;
  samples: Float32Array;
}

/** Each call's argument and result. `complete` emits the chunks of a stream, or the whole reply. */
export interface Calls {
  load: [null, null];
  complete: [{ chat: boolean; request: string }, null];
  embed: [EmbedJob, Embedded];
  rerank: [string, Reranking];
  transcribe: [SpeechJob, unknown];
  tokenize: [{ text: string; special: boolean }, number[]];
  detokenize: [Int32Array<ArrayBuffer>, string];
  logits: [Int32Array<ArrayBuffer>, Float32Array];
  memory: [null, MemoryUse];
}

export type Emit = (item: unknown) => void;

export interface Backend {
  call<K extends keyof Calls>(name: K, argument: Calls[K][0], signal: AbortSignal, emit: Emit): Promise<Calls[K][1]>;
  /** No call is under way. */
  close(): Promise<void>;
}

/** These also come outside a load, when the device is reopened. */
export interface Events {
  progress: (progress: Progress) => void;
  notice: (notice: Notice) => void;
  described: (described: Described) => void;
}

/** A canonical URL, an `hf:` name, a path in Node, or files. */
export type Source = string | readonly File[];
export type BackendOptions = Omit<LoadOptions, "signal" | "onProgress" | "onNotice" | "lora"> & { lora?: Source };
