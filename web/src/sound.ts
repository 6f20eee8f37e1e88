// What the two platforms' decoders of sound files share.
import { GunnelError } from "./types.js";

/** Gives one channel at `RATE`. */
export type DecodeSound = (file: Blob, signal?: AbortSignal) => Promise<Float32Array<ArrayBuffer>>;

export const RATE = 16_000;
// A file is decoded whole.
const MOST_HOURS = 2;

export function checkLength(seconds: number): void {
  if (seconds <= MOST_HOURS * 3600) return;
  const remedy = "cut it into parts, or give its samples as a Float32Array";
  throw new GunnelError("limit", `the recording is longer than the limit of ${MOST_HOURS} hours; ${remedy}`);
}

export function undecodable(cause?: unknown): GunnelError {
  const remedy = "convert it with: ffmpeg -i INPUT -vn -ac 1 -ar 16000 OUTPUT.flac";
  return new GunnelError("format", `the recording is damaged, or not WAV, FLAC, MP3 or Ogg; ${remedy}`, { cause });
}

export function meanOf(channels: readonly Float32Array[]): Float32Array<ArrayBuffer> {
  const mean = new Float32Array(channels[0]?.length ?? 0);
  for (const channel of channels) for (let i = 0; i < mean.length; i++) mean[i]! += channel[i]! / channels.length;
  return mean;
}

// NaN where the headers do not tell, or the page may not ask.
async function statedSeconds(file: Blob): Promise<number> {
  const player = new Audio(URL.createObjectURL(file));
  await new Promise((resolve) => {
    player.onloadedmetadata = player.onerror = resolve;
    setTimeout(resolve, 1000); // a hidden tab loads no media
  });
  URL.revokeObjectURL(player.src);
  return player.duration;
}

export const decodeInPage: DecodeSound = async (file) => {
  if (typeof OfflineAudioContext === "undefined") {
    const remedy = "load the model in the page, with worker: true, or give the samples as a Float32Array";
    throw new GunnelError("unsupported", `a worker cannot decode a recording; ${remedy}`);
  }
  const seconds = await statedSeconds(file);
  if (Number.isFinite(seconds)) checkLength(seconds);
  const sound = await new OfflineAudioContext(1, 1, RATE)
    .decodeAudioData(await file.arrayBuffer())
    .catch((cause: unknown) => Promise.reject(undecodable(cause)));
  checkLength(sound.duration);
  return meanOf(Array.from({ length: sound.numberOfChannels }, (_, channel) => sound.getChannelData(channel)));
};
