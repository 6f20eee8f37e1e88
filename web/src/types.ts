// The public types of the package. Everything that crosses to a Web Worker is plain data.
/// <reference types="@webgpu/types" preserve="true" />

// ---- Errors ----

export type ErrorCode =
  | "argument" // the caller passed something invalid
  | "io" // a file or the network failed; a cut download resumes at the next load
  | "format" // a file is corrupt or cut short
  | "unsupported" // valid input that gunnel cannot run
  | "limit" // input is past a stated limit, such as the context length
  | "memory" // host or GPU memory ran out
  | "device" // the GPU failed, and could not be reopened
  | "no-webgpu"; // the message says what to do in this browser

/** The message names the cause and the remedy. An aborted call rejects with its signal's reason instead. */
export class GunnelError extends Error {
  override readonly name = "GunnelError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

// ---- Loading ----

/**
 * A URL of a GGUF file (any shard) or of a Hugging Face folder; `hf:owner/name`, with `:Q4_K_M` or `:file.gguf` to
 * choose among GGUF files; a GGUF `File`; or the `File`s of a sharded model or a folder. In Node, a path too.
 */
export type ModelSource = string | URL | File | readonly File[];

export interface Progress {
  /** `download` has weights arriving from the network, and `read` from the cache or a local file. */
  phase: "open" | "download" | "read" | "compile" | "ready";
  /** Bytes of weights on the GPU, and in all. Both are 0 in the `open` phase. */
  loaded: number;
  total: number;
}

export interface Notice {
  /** `device-lost` begins a recovery, which reports progress as a load does and ends with `recovered`. */
  kind:
    | "software-adapter"
    | "not-cached"
    | "outdated"
    | "waiting"
    | "rate-limited"
    | "device-lost"
    | "recovered"
    | "engine";
  message: string;
}

export interface DeviceOptions {
  /** Default: `high-performance`. */
  powerPreference?: "high-performance" | "low-power";
  /** Lowers features and limits: `"shader-f16=0,maxStorageBufferBindingSize=134217728"`. */
  limits?: string;
}

export interface LoadOptions extends DeviceOptions {
  /** The page's own device. gunnel keeps to its limits and never destroys it. Not with `worker`. */
  device?: GPUDevice;
  /** Runs the engine in a Web Worker of its own, behind the same interface. */
  worker?: boolean;
  /** Tokens of prompt plus reply. Default: the model's length, at most 8192, less if that does not fit. */
  context?: number;
  /** Prompt tokens per step. The default suits the device. */
  batch?: number;
  /** Quantizes float matrices while loading. */
  quant?: "q8_0" | "q4_0";
  /**
   * The name of the file beside a GGUF model that lets it see. It is found by itself for an `hf:` name and among local
   * files, and read with the first picture. False takes no pictures, from a folder's model too, and loads less code.
   */
  mmproj?: string | false;
  /** A LoRA adapter for the model: a PEFT folder or a GGUF file, by URL, as files, or in Node by path. */
  lora?: ModelSource;
  /**
   * Keeps downloads in the origin's private file system, or in Node under ~/.cache/gunnel. Default: true.
   * With `keep`, a whole cached model loads even if its server has another by now, with an `outdated` notice.
   */
  cache?: boolean | "keep";
  /** Where `hf:` names are looked up, and the token for gated models, which is sent to that host alone. */
  hub?: { endpoint?: string; token?: string };
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
  /** Default: `console.warn`. */
  onNotice?: (notice: Notice) => void;
}

export interface AdapterReport {
  /** As much as the browser tells, for display. */
  name: string;
  vendor: string;
  architecture: string;
  /** True when the "GPU" runs on the CPU, which is very slow. */
  software: boolean;
  f16: boolean;
  subgroups: boolean;
  /** True when prompts can be read on tensor cores. */
  subgroupMatrices: boolean;
  maxBufferBytes: number;
}

export interface Sampling {
  temperature: number;
  top_k: number;
  top_p: number;
  min_p: number;
  repeat_penalty: number;
}

export interface ModelInfo {
  name: string;
  architecture: string;
  parameters: number;
  vocabulary: number;
  /** Values in an embedding. */
  dimensions: number;
  /** Tokens of prompt plus reply that this engine holds, and the length the model was trained for. */
  context: number;
  trainedContext: number;
  weightBytes: number;
  hasChatTemplate: boolean;
  /** It takes pictures. Its encoder loads with the first one, and reports progress as the model did. */
  vision: boolean;
  /** It is a cross-encoder, for `rerank`. */
  reranks: boolean;
  /** It turns speech into text, and does nothing else. */
  transcribes: boolean;
  /** What a request gets for the settings it leaves out. */
  sampling: Sampling;
}

// ---- Requests, in OpenAI's shape. A parameter that would change the result and is not supported is refused. ----

export interface ToolCall {
  id: string;
  type: "function";
  /** `arguments` is a JSON object, as text. It is cut short only when the reply ends with `length`. */
  function: { name: string; arguments: string };
}

/** The first part of a call has its `id` and name, and the parts' `arguments` add up to the call's. */
export interface ToolCallDelta {
  index: number;
  id?: string;
  type?: "function";
  function: { name?: string; arguments: string };
}

/** `url` is the `data:` address of a JPEG, PNG or WebP file. With `low`, the picture takes few tokens. */
export interface ImagePart {
  type: "image_url";
  image_url: { url: string; detail?: "auto" | "low" | "high" };
}

export interface ChatMessage {
  role: "system" | "developer" | "user" | "assistant" | "tool";
  content?: string | readonly ({ type: "text"; text: string } | ImagePart)[] | null;
  tool_calls?: readonly ToolCall[];
  /** In a message from a tool: the call that it answers. */
  tool_call_id?: string;
  /** Of an earlier reply. The template keeps or drops it, as its model expects. */
  reasoning_content?: string;
  name?: string;
}

export type JsonSchema = Record<string, unknown>;

export interface Tool {
  type: "function";
  /** With `strict`, a keyword that cannot be enforced is refused; without, it is skipped. */
  function: { name: string; description?: string; parameters?: JsonSchema; strict?: boolean | null };
}

export interface NamedTool {
  type: "function";
  function: { name: string };
}

export type ToolChoice =
  | "none"
  | "auto"
  | "required"
  | NamedTool
  | { type: "allowed_tools"; allowed_tools: { mode: "auto" | "required"; tools: readonly NamedTool[] } };

/** The model is held to the schema, but not shown it: describe what you want in the prompt too. */
export type ResponseFormat =
  | { type: "text" | "json_object" }
  | {
      type: "json_schema";
      json_schema: { schema: JsonSchema; name?: string; description?: string; strict?: boolean | null };
    };

export interface GenerationRequest extends Partial<Sampling> {
  /** Ignored: an engine holds one model. */
  model?: string;
  max_tokens?: number | null;
  max_completion_tokens?: number | null;
  /** Replies to each prompt, written one after the other; at most 16 in all. */
  n?: number | null;
  seed?: number | null;
  /** From -2 to 2. */
  presence_penalty?: number | null;
  frequency_penalty?: number | null;
  /** From token ids to numbers from -100 to 100. */
  logit_bias?: Record<number, number> | null;
  response_format?: ResponseFormat | null;
  stop?: string | readonly string[] | null;
  ignore_eos?: boolean;
  /** False computes the whole prompt, even a start that the last request shared, and keeps none of it. */
  cache_prompt?: boolean;
  stream?: boolean | null;
  stream_options?: { include_usage?: boolean } | null;
}

export interface ChatRequest extends GenerationRequest {
  messages: readonly ChatMessage[];
  /** `none` turns reasoning off, where the template has a switch, and the others turn it on. */
  reasoning_effort?: "none" | "low" | "medium" | "high" | null;
  chat_template_kwargs?: Record<string, unknown>;
  logprobs?: boolean | null;
  /** At most 20. */
  top_logprobs?: number | null;
}

export interface ToolRequest extends ChatRequest {
  tools: readonly Tool[] | undefined;
  tool_choice?: ToolChoice | null;
  parallel_tool_calls?: boolean | null;
}

export interface CompletionRequest extends GenerationRequest {
  /** Text, which gets no chat template, or token ids; or a list of those. */
  prompt: string | readonly number[] | readonly (string | readonly number[])[];
  /** How many of the likeliest tokens to list beside each one, at most 20. */
  logprobs?: number | null;
}

export type FinishReason = "stop" | "length" | "tool_calls";

export interface TokenLogprob {
  token: string;
  logprob: number;
  /** Null for a control token. */
  bytes: number[] | null;
}

export interface ChatLogprobs {
  content: (TokenLogprob & { top_logprobs: TokenLogprob[] })[];
  refusal: null;
}

export interface CompletionLogprobs {
  tokens: string[];
  token_logprobs: number[];
  top_logprobs: Record<string, number>[];
  text_offset: number[];
}

export interface Usage {
  prompt_tokens: number;
  completion_tokens: number;
  total_tokens: number;
  prompt_tokens_details: { cached_tokens: number };
}

/** Under llama.cpp's names. The prompt's time ends with the first token, and the reply's begins there. */
export interface Timings {
  prompt_n: number;
  prompt_ms: number;
  prompt_per_second: number;
  predicted_n: number;
  predicted_ms: number;
  predicted_per_second: number;
}

interface Reply<Kind, Choice> {
  id: string;
  object: Kind;
  created: number;
  model: string;
  /** In a chunk one choice, and none in the last chunk that `stream_options.include_usage` asks for. */
  choices: (Choice & { index: number; finish_reason: FinishReason | null })[];
  /** In a whole reply, and in the chunk that `include_usage` asks for. */
  usage?: Usage;
  /** So far; every chunk has it. */
  timings: Timings;
}

/** `Content` is null only beside tool calls. */
export type ChatCompletion<Content = string> = Reply<
  "chat.completion",
  {
    message: { role: "assistant"; content: Content; reasoning_content?: string; tool_calls?: ToolCall[] };
    logprobs: ChatLogprobs | null;
  }
>;
export type ChatCompletionChunk = Reply<
  "chat.completion.chunk",
  {
    delta: { role?: "assistant"; content?: string; reasoning_content?: string; tool_calls?: ToolCallDelta[] };
    logprobs: ChatLogprobs | null;
  }
>;
export type Completion = Reply<"text_completion", { text: string; logprobs: CompletionLogprobs | null }>;

export interface CallOptions {
  signal?: AbortSignal;
}

export interface Completions<Request, Whole, Chunk> {
  /** Leaving the loop early stops the reply. */
  create(request: Request & { stream: true }, options?: CallOptions): Promise<AsyncIterable<Chunk>>;
  create(request: Request & { stream?: false | null }, options?: CallOptions): Promise<Whole>;
}

export interface EmbeddingRequest {
  /** A text or its token ids, or a list of those. */
  input: string | readonly number[] | readonly (string | readonly number[])[];
  /** Ignored: an engine holds one model. */
  model?: string;
  encoding_format?: "float" | "base64";
  /** Fewer than the model's own only if it was trained for that. */
  dimensions?: number;
  /** Puts the model's own prompt first: that for a "query", a "document", or another name that it has. */
  input_type?: string;
  /** Default: the model's. Needed when it states none. */
  pooling?: "mean" | "first" | "last";
  /** Cuts a text that is longer than the context, in place of refusing it. */
  truncate?: boolean;
}

export interface EmbeddingList<Vector = number[]> {
  object: "list";
  /** In the order of the input. Each vector has length 1. */
  data: { object: "embedding"; index: number; embedding: Vector }[];
  model: string;
  usage: { prompt_tokens: number; total_tokens: number };
}

export interface Embeddings {
  create(
    request: EmbeddingRequest & { encoding_format: "base64" },
    options?: CallOptions,
  ): Promise<EmbeddingList<string>>;
  create(request: EmbeddingRequest & { encoding_format?: "float" }, options?: CallOptions): Promise<EmbeddingList>;
}

// ---- Reranking, in Cohere's shape ----

export interface RerankRequest {
  query: string;
  documents: readonly (string | { text: string })[];
  /** Ignored: an engine holds one model. */
  model?: string;
  top_n?: number;
  return_documents?: boolean;
  /** Either cuts a document that does not fit the context, in place of refusing it. */
  max_tokens_per_doc?: number;
  truncate?: boolean;
}

export interface Reranking {
  id: string;
  model: string;
  /** The best first. */
  results: { index: number; relevance_score: number; document?: { text: string } }[];
  usage: { prompt_tokens: number; total_tokens: number };
}

// ---- The engine ----

export interface BenchOptions extends CallOptions {
  /** Defaults: 512, 128 and 3. A count of 0 skips that test. */
  promptTokens?: number;
  replyTokens?: number;
  repetitions?: number;
}

/** Medians, in tokens per second, and the samples behind them. */
export interface BenchResult {
  promptTokens: number;
  replyTokens: number;
  prefill: number;
  decode: number;
  samples: { prefill: number[]; decode: number[] };
}

export interface MemoryUse {
  wasmBytes: number;
  gpuBytes: number;
}

/** One model on one GPU. Calls take turns, in the order they were made. */
export interface TranscriptionRequest {
  /** A sound file or its bytes, or one channel of samples at 16 kHz. */
  file: Blob | ArrayBuffer | Uint8Array | Float32Array;
  model?: string;
  /** That is spoken, such as "de". Without it, it is detected. */
  language?: string;
  /** Text that shows the style, and how names are spelled. */
  prompt?: string;
  temperature?: number;
  response_format?: "json" | "verbose_json" | "text" | "srt" | "vtt";
  timestamp_granularities?: "segment"[];
  stream?: boolean;
}

export interface TranscriptionOptions extends CallOptions {
  /** In seconds of the recording. */
  onProgress?: (progress: { seconds: number; total: number }) => void;
}

export interface Segment {
  id: number;
  start: number;
  end: number;
  text: string;
  tokens: number[];
  /** Where its window starts, in hundredths of a second. The rest are that window's too. */
  seek: number;
  temperature: number;
  avg_logprob: number;
  no_speech_prob: number;
}

export interface VerboseTranscription {
  task: "transcribe" | "translate";
  language: string;
  duration: number;
  text: string;
  segments: Segment[];
}

export type TranscriptionEvent =
  { type: "transcript.text.delta"; delta: string } | { type: "transcript.text.done"; text: string };

type Transcribe<Asked, Reply> = (
  request: TranscriptionRequest & Asked,
  options?: TranscriptionOptions,
) => Promise<Reply>;

export interface Transcriptions {
  create: Transcribe<{ stream: true }, AsyncIterable<TranscriptionEvent>> &
    Transcribe<{ response_format: "verbose_json" }, VerboseTranscription> &
    Transcribe<{ response_format: "text" | "srt" | "vtt" }, string> &
    Transcribe<{ response_format?: "json" }, { text: string }>;
}

export interface Engine {
  readonly adapter: AdapterReport;
  readonly model: ModelInfo;
  readonly chat: {
    readonly completions: Completions<ToolRequest, ChatCompletion<string | null>, ChatCompletionChunk> &
      Completions<ChatRequest, ChatCompletion, ChatCompletionChunk>;
  };
  readonly completions: Completions<CompletionRequest, Completion, Completion>;
  readonly embeddings: Embeddings;
  readonly audio: { readonly transcriptions: Transcriptions; readonly translations: Transcriptions };
  rerank(request: RerankRequest, options?: CallOptions): Promise<Reranking>;
  /** `special: false` leaves out the tokens that the model wants around every text. */
  tokenize(text: string, options?: { special?: boolean }): Promise<number[]>;
  detokenize(tokens: readonly number[]): Promise<string>;
  /** The logits that follow each token, row after row. */
  logits(tokens: readonly number[], options?: CallOptions): Promise<Float32Array>;
  bench(options?: BenchOptions): Promise<BenchResult>;
  memory(): Promise<MemoryUse>;
  /** Stops what is running, and frees the GPU. */
  dispose(): Promise<void>;
}

// ---- The cache ----

export interface CachedModel {
  /** What `load` was given, with a URL made absolute; pass it to `load` or `deleteCachedModel`. */
  source: string;
  /** Stored so far, and in all. They differ after a cut download. */
  bytes: number;
  totalBytes: number;
  complete: boolean;
}

// ---- The package's functions ----

export type Load = (source: ModelSource, options?: LoadOptions) => Promise<Engine>;
/** The adapter that `load` would use. Rejects with `no-webgpu`. */
export type DescribeAdapter = (options?: DeviceOptions) => Promise<AdapterReport>;
export type ListCachedModels = () => Promise<CachedModel[]>;
export type DeleteCachedModel = (source: string) => Promise<void>;
