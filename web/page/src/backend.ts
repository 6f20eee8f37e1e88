// All that the page knows of the engine. browser-backend.ts runs it on this device; server-backend.ts calls a server.

export interface Message {
  role: "system" | "user" | "assistant";
  content: string;
  reasoning_content?: string;
}

/** Under OpenAI's and llama.cpp's names. What is left out is the model's own default. */
export const SAMPLING_KEYS = [
  "temperature",
  "top_p",
  "top_k",
  "min_p",
  "repeat_penalty",
  "max_tokens",
  "seed",
] as const;
export type Sampling = Partial<Record<(typeof SAMPLING_KEYS)[number], number>>;

export interface Gpu {
  name: string;
  software: boolean;
}

export interface LoadSettings {
  context?: number;
  quant?: "q8_0" | "q4_0";
  powerPreference?: "low-power";
}

export interface LoadProgress {
  phase: "open" | "download" | "read" | "compile" | "ready";
  loaded: number;
  total: number;
}

export interface LoadEvents {
  signal: AbortSignal;
  /** Also called later, while the model recovers from a lost GPU. */
  onProgress: (progress: LoadProgress) => void;
  onNotice: (notice: { kind: string; message: string }) => void;
}

export interface Piece {
  text: string;
  reasoning: string;
  /** Of the reply so far. */
  tokens: number;
  tokensPerSecond: number;
  finish: "stop" | "length" | "tool_calls" | null;
}

/** Tokens per second, on a prompt and a reply of these lengths. */
export interface Speeds {
  promptTokens: number;
  prefill: number;
  replyTokens: number;
  decode: number;
}

export class PromptTooLong extends Error {
  /** What the user can do, as a sentence. */
  readonly remedy: string;

  constructor(engineMessage: string, remedy: string) {
    super(engineMessage.split(";")[0]); // the cause, without the engine's own remedy
    this.remedy = remedy;
  }
}

export interface Model {
  readonly gpu: Gpu;
  readonly context: number;
  readonly defaults: Sampling;
  countTokens(text: string): Promise<number>;
  /** Throws PromptTooLong before the first piece if the messages do not fit the context. */
  reply(messages: readonly Message[], sampling: Sampling, signal: AbortSignal): AsyncIterable<Piece>;
  /** Absent where others share the GPU. */
  benchmark?(signal: AbortSignal): Promise<Speeds>;
  unload(): Promise<void>;
}

export interface StoredModel {
  source: string;
  bytes: number;
  totalBytes: number;
  complete: boolean;
}

export type Source = string | readonly File[];

export interface Backend {
  /** Present where there is one model and no choice. Gives its source, once `gpu` has succeeded. */
  onlyModel?(): string;
  /** Rejects, with what to do about it, where no model can run. */
  gpu(settings: LoadSettings): Promise<Gpu>;
  load(source: Source, settings: LoadSettings, events: LoadEvents): Promise<Model>;
  storedModels(): Promise<StoredModel[]>;
  deleteModel(source: string): Promise<void>;
}
