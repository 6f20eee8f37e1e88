// Node has no decoder of sound, so two optional packages stand in.
import { messageOf } from "./platform.js";
import { checkLength, type DecodeSound, meanOf, RATE, undecodable } from "./sound.js";
import { GunnelError } from "./types.js";

// By a file's first bytes, in hexadecimal.
const FORMATS = [
  [/^52494646/, "wav"],
  [/^664c6143/, "flac"],
  [/^4f676753.*4f70757348656164/, "opus"],
  [/^4f676753/, "oga"],
  [/^(494433|ff[ef][2345abcd])/, "mp3"],
] as const;
// A few bytes may hold much silence, so they are decoded a little at a time.
const PART_BYTES = 16_384;

async function* partsOf(file: Blob, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  for (let start = 0; start < file.size; start += PART_BYTES) {
    signal?.throwIfAborted();
    yield new Uint8Array(await file.slice(start, start + PART_BYTES).arrayBuffer());
  }
}

function importDecoders() {
  return Promise.all([import("audio-decode"), import("@alexanderolsen/libsamplerate-js")]).catch((cause: unknown) => {
    const remedy = "run `npm install audio-decode @alexanderolsen/libsamplerate-js`";
    const message = `Node cannot decode recordings by itself; ${remedy} (${messageOf(cause)})`;
    throw new GunnelError("unsupported", message, { cause });
  });
}

export const decodeInNode: DecodeSound = async (file, signal) => {
  const head = Buffer.from(await file.slice(0, 64).arrayBuffer()).toString("hex");
  const format = FORMATS.find(([start]) => start.test(head))?.[1];
  if (!format) throw undecodable();
  const [{ default: decode }, { default: resampling }] = await importDecoders();
  const converterType = resampling.ConverterType.SRC_SINC_MEDIUM_QUALITY;
  const parts: Float32Array[] = [];
  let resampler: Awaited<ReturnType<typeof resampling.create>> | undefined;
  let seconds = 0;
  try {
    for await (const { channelData, sampleRate } of decode(partsOf(file, signal), format)) {
      const mean = meanOf(channelData);
      checkLength((seconds += mean.length / sampleRate));
      resampler ??= await resampling.create(1, sampleRate, RATE, { converterType });
      for (let start = 0; start < mean.length; start += sampleRate / 4)
        parts.push(resampler.full(mean.subarray(start, start + sampleRate / 4)));
    }
    // Silence drives the last samples out of its filter.
    if (resampler) parts.push(resampler.full(new Float32Array(resampler.inputSampleRate >> 2)));
  } catch (error) {
    throw error instanceof GunnelError || signal?.aborted ? error : undecodable(error);
  } finally {
    resampler?.destroy();
  }
  if (!seconds) throw undecodable();
  const samples = new Float32Array(Math.round(seconds * RATE));
  parts.reduce((start, part) => {
    if (start < samples.length) samples.set(part.subarray(0, samples.length - start), start);
    return start + part.length;
  }, 0);
  return samples;
};
