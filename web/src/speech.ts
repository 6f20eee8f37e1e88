// Speech to text: `createTranscription` on the caller's thread, and `transcribe` on the one that runs the module.
import type { Emit, SpeechJob } from "./backend.js";
import type { Core } from "./core.js";
import type { Gpu } from "./gpu.js";
import { decodeInPage, type DecodeSound, RATE } from "./sound.js";
import { openStream } from "./stream.js";
import { GunnelError, type TranscriptionOptions, type TranscriptionRequest } from "./types.js";

export interface Heard {
  seconds: number;
  texts: string[];
}

export interface Caller {
  decode?: DecodeSound;
  serialize(request: unknown): string;
  call(job: Omit<SpeechJob, "translate">, signal: AbortSignal | undefined, emit: Emit): Promise<unknown>;
}

async function samplesOf(file: unknown, decode: DecodeSound, signal?: AbortSignal): Promise<Float32Array> {
  if (file instanceof Float32Array) return file;
  if (file instanceof Blob) return decode(file, signal);
  if (file instanceof ArrayBuffer || file instanceof Uint8Array) return decode(new Blob([file as BlobPart]), signal);
  throw new GunnelError("argument", '"file" must be a File, a Blob, the bytes of one, or samples in a Float32Array');
}

export async function createTranscription(
  caller: Caller,
  given: TranscriptionRequest | undefined,
  { signal, onProgress }: TranscriptionOptions = {},
): Promise<unknown> {
  const { file, stream, ...rest } = given ?? {};
  const request = caller.serialize(stream ? { ...rest, response_format: "json" } : rest);
  const samples = await samplesOf(file, caller.decode ?? decodeInPage, signal);
  const run = (stop: AbortSignal | undefined, onText?: (text: string) => void) =>
    caller.call({ request, samples }, stop, (item) => {
      const { seconds, texts } = item as Heard;
      for (const text of texts) onText?.(text);
      // Apart, as a fault in the page's callback must not end the work.
      queueMicrotask(() => onProgress?.({ seconds, total: samples.length / RATE }));
    });
  if (!stream) return run(signal);
  return openStream(async (emit, stop) => {
    let count = 0;
    const onText = (text: string) => emit({ type: "transcript.text.delta", delta: count++ ? text : text.trimStart() });
    const { text } = (await run(stop, onText)) as { text: string };
    emit({ type: "transcript.text.done", text });
  }, signal);
}

interface State extends Heard {
  room: number;
  waitsForGpu: boolean;
  reply: unknown;
}

// Unlike a timer, a message is not put off in a hidden tab.
function letOthersRun(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => (port1.onmessage = () => resolve(port1.close())));
}

/** `told` counts the segments that were emitted, so that none comes twice when the work starts again. */
export async function transcribe(
  { core, gpu, signal, emit }: { core: Core; gpu: Gpu; signal: AbortSignal; emit: Emit },
  { request, translate, samples }: SpeechJob,
  told: { segments: number; seconds: number },
): Promise<unknown> {
  let added = 0;
  let ended = false;
  let state: State;
  const canGoOn = () => {
    state = core.ask<State>("poll_transcription", told.segments);
    if (state.seconds > told.seconds) emit({ seconds: state.seconds, texts: state.texts } satisfies Heard);
    told.segments += state.texts.length;
    told.seconds = Math.max(told.seconds, state.seconds);
    return state.room > 0 || !state.waitsForGpu;
  };
  let started = false;
  try {
    started = await gpu.allocating("the transcription", () =>
      core.ask<true>("start_transcription", request, translate),
    );
    for (;;) {
      await gpu.until(canGoOn, signal);
      if (state!.reply !== null) return state!.reply;
      const part = samples.subarray(added, added + Math.min(state!.room, 2 * RATE));
      const last = (added += part.length) === samples.length;
      const bytes = new Uint8Array(part.buffer as ArrayBuffer, part.byteOffset, part.byteLength);
      if (!ended) core.lend([bytes], (address) => core.ask("add_samples", address, part.length, last));
      ended = last;
      await letOthersRun();
    }
  } finally {
    core.run("end_transcription", started);
  }
}
