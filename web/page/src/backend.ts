// All that the page knows of the engine. browser-backend.ts runs it on this device; server-backend.ts calls a server.

export type Part = { type: "text"; text: string } | { type: "image_url"; image_url: { url: string } };

export interface Message {
  role: "system" | "user" | "assistant";
  /** In parts only where there is a picture. */
  content: string | Part[];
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
  /** Downloads a model again if its server has changed it. Otherwise that brings only an `outdated` notice. */
  update?: boolean;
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

/** Its message names the cause and the remedy. `obstacle` tells what the page can offer for it. */
export class LoadFailure extends Error {
  readonly obstacle: "connection" | "server" | "access" | "memory" | "choice" | "key";

  constructor(obstacle: LoadFailure["obstacle"], message: string) {
    super(message);
    this.obstacle = obstacle;
  }
}

export interface Model {
  /** Present where the backend names the model, and not the user's choice. */
  readonly name?: string;
  readonly gpu: Gpu;
  readonly context: number;
  readonly seesPictures: boolean;
  /** What the settings come to when they are left empty. */
  readonly defaults: Sampling & { context: number };
  /** Present where the model can change under the page. Gives what is there now. */
  latest?(): Promise<Model>;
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

export interface OfferedModel {
  name: string;
  bytes: number;
  context: number;
  isLoaded: boolean;
}

export interface LocalModel {
  title: string;
  files: readonly File[];
  /** Of what the user picked, where the browser can open it again on a later visit. */
  handles?: readonly FileSystemHandle[];
}

export type Source = string | LocalModel;

export interface Backend {
  /** Present where a server has the models. Gives those that chat, and the one to start with, as `gpu` found them. */
  offered?(): { models: readonly OfferedModel[]; preferred: string };
  /** Rejects, with what to do about it, where no model can run. */
  gpu(settings: LoadSettings): Promise<Gpu>;
  load(source: Source, settings: LoadSettings, events: LoadEvents): Promise<Model>;
  storedModels(): Promise<StoredModel[]>;
  deleteModel(source: string): Promise<void>;
}
