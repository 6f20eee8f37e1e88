// A request's pictures, and the encoder for them. Both this file and the encoder load with the first picture.
import type { Core } from "./core.js";
import type { Gpu } from "./gpu.js";
import { readHeaders, sendWeights } from "./loader.js";
import type { Bytes, ModelFiles, Pixels, Platform } from "./platform.js";
import type { Progress } from "./types.js";

export interface SightJob {
  core: Core;
  gpu: Gpu;
  /** Those that the model was loaded from. */
  files: ModelFiles;
  signal: AbortSignal;
  progress: (progress: Progress) => void;
}

/** The pictures of one request. web/core/full/pictures.c calls `offer` and `take`. */
export class Pictures {
  readonly #core: Core;
  readonly #files: Bytes[] = [];
  readonly #decoded: (Pixels | undefined)[] = [];

  constructor(core: Core) {
    this.#core = core;
  }

  async decode(request: string, platform: Platform, signal: AbortSignal): Promise<void> {
    this.#core.run("offer_pictures", request);
    for (const file of this.#files) {
      this.#decoded.push(await platform.decodePicture(file));
      signal.throwIfAborted();
    }
  }

  offer(number: number, address: number, length: number): void {
    this.#files[number] = new Uint8Array(this.#core.memory, address >>> 0, length).slice();
  }

  take(number: number, address: number, width: number, height: number): number {
    const picture = this.#decoded[number];
    const pixels = picture?.width === width && picture.height === height ? picture.read() : undefined;
    if (pixels) new Uint8Array(this.#core.memory, address >>> 0, width * height * 4).set(pixels);
    return pixels ? 1 : 0;
  }

  close(): void {
    for (const picture of this.#decoded) picture?.close?.();
  }
}

async function withFilesAgain(job: SightJob, work: (job: SightJob) => Promise<void>): Promise<void> {
  const files = (await job.files.reopen?.(job.signal)) ?? job.files;
  try {
    await work({ ...job, files });
  } finally {
    await files.close?.("loaded");
  }
}

export async function addMmproj(job: SightJob, name: string): Promise<void> {
  await withFilesAgain(job, (again) => readHeaders(again, name));
  job.core.ask("add_mmproj");
}

/** Call it when the core wants the encoder's weights. */
export async function loadEncoder(job: SightJob): Promise<void> {
  const { core, progress } = job;
  const total = core.run("encoder_bytes");
  try {
    await withFilesAgain(job, (again) => sendWeights(again, total, "encoder_wants", "supply_encoder"));
  } catch (error) {
    core.run("abandon_encoder");
    throw error;
  }
  progress({ phase: "ready", loaded: total, total });
}
