// OpenAI's embeddings request and reply. The backend sees only texts and vectors.
import type { Embedded, EmbedJob } from "./backend.js";
import { type EmbeddingList, type EmbeddingRequest, GunnelError, type ModelInfo } from "./types.js";

const PARAMETERS = ["input", "model", "user", "encoding_format", "dimensions", "input_type", "pooling", "truncate"];
// By gnl_pooling.
const POOLINGS = [undefined, "mean", "first", "last"];

function refuse(message: string): never {
  throw new GunnelError("argument", message);
}

function readText(text: unknown): EmbedJob["texts"][number] {
  if (typeof text === "string") return text;
  if (Array.isArray(text) && text.every((id) => typeof id === "number" && id === (id | 0)))
    return Int32Array.from(text as number[]);
  return refuse('"input" must be a string or a list of token ids, or a list of those');
}

export function readEmbeddingRequest(request: EmbeddingRequest, model: ModelInfo): EmbedJob {
  for (const [name, value] of Object.entries(request ?? {}))
    if (value != null && !PARAMETERS.includes(name))
      throw new GunnelError("unsupported", `the request's "${name}" is not supported; leave it out`);
  const input: unknown = request?.input;
  const texts = Array.from(Array.isArray(input) && typeof input[0] !== "number" ? input : [input], readText);
  const pooling = POOLINGS.indexOf(request.pooling ?? undefined);
  const truncate = request.truncate ?? false;
  const dimensions = request.dimensions ?? model.dimensions;
  const inputType = request.input_type ?? undefined;
  if (!texts.length) refuse('"input" is an empty list; give at least one text');
  if (pooling < 0) refuse('"pooling" must be "mean", "first" or "last"');
  if (typeof truncate !== "boolean") refuse('"truncate" must be true or false');
  if (dimensions !== (dimensions | 0) || dimensions < 1) refuse('"dimensions" must be a whole number of at least 1');
  if (inputType !== undefined && typeof inputType !== "string")
    refuse('"input_type" must be a string, such as "query"');
  if (!["float", "base64"].includes(request.encoding_format ?? "float"))
    refuse('"encoding_format" must be "float" or "base64"');
  return { texts, pooling, truncate, dimensions, inputType };
}

function base64({ buffer, byteOffset, byteLength }: Float32Array): string {
  return btoa(Array.from(new Uint8Array(buffer, byteOffset, byteLength), (byte) => String.fromCharCode(byte)).join(""));
}

export function embeddingList(
  { vectors, tokens }: Embedded,
  name: string,
  dimensions: number,
  format: EmbeddingRequest["encoding_format"],
): EmbeddingList<number[] | string> {
  const data = Array.from({ length: vectors.length / dimensions }, (_, index) => {
    const vector = vectors.subarray(index * dimensions, (index + 1) * dimensions);
    return { object: "embedding" as const, index, embedding: format === "base64" ? base64(vector) : [...vector] };
  });
  return { object: "list", data, model: name, usage: { prompt_tokens: tokens, total_tokens: tokens } };
}
