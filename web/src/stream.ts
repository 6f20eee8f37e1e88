// The chunks of a reply. They are made whether or not anyone reads them, so a forgotten stream holds nothing up.
import type { Emit } from "./backend.js";

/** Resolves with the first chunk, so that a request that is refused rejects here. */
export async function openStream<T>(
  produce: (emit: Emit, signal: AbortSignal) => Promise<unknown>,
  signal?: AbortSignal,
): Promise<AsyncIterable<T>> {
  const left = new AbortController();
  const chunks: T[] = [];
  let ended = false;
  let wake = () => {};
  const emit = (chunk: unknown) => {
    chunks.push(chunk as T);
    wake();
  };
  const end = () => {
    ended = true;
    wake();
  };
  const produced = produce(emit, signal ? AbortSignal.any([signal, left.signal]) : left.signal);
  produced.then(end, end);

  async function hasChunk(): Promise<boolean> {
    while (!chunks.length && !ended) await new Promise<void>((resolve) => (wake = resolve));
    signal?.throwIfAborted();
    if (!chunks.length) await produced;
    return chunks.length > 0;
  }

  async function* read(): AsyncGenerator<T> {
    try {
      while (await hasChunk()) yield chunks.shift()!;
    } finally {
      left.abort();
    }
  }

  await hasChunk();
  return read();
}
