// Streams a model from its files to the GPU, while its pipelines compile.
import type { BackendOptions } from "./backend.js";
import type { Core } from "./core.js";
import type { Gpu } from "./gpu.js";
import type { ModelFiles } from "./platform.js";
import { GunnelError, type ModelInfo, type Notice, type Progress } from "./types.js";

const LEAST_CONTEXT = 256;

interface Wanted {
  ofAdapter: boolean;
  file: string;
  offset: number;
  bytes: number;
}

export interface LoadJob {
  core: Core;
  gpu: Gpu;
  files: ModelFiles;
  adapter?: ModelFiles;
  options: BackendOptions;
  signal: AbortSignal;
  progress: (progress: Progress) => void;
  notify: (notice: Notice) => void;
}

type Reading = Omit<LoadJob, "options" | "notify">;

export async function readHeaders(
  { core, files, signal }: Reading,
  entry = files.entry,
  open = "open_files",
): Promise<void> {
  core.ask(open, entry);
  for (let wanted; (wanted = core.ask<Wanted | null>("header_wants")); signal.throwIfAborted()) {
    const slice = await files.read(wanted.file, wanted.offset, wanted.bytes);
    core.lend(slice?.parts ?? [], (data, length) => core.ask("supply_header", slice?.fileBytes ?? -1, data, length));
  }
  await files.headersRead?.();
}

// The core cannot halve a context that does not fit, as it does natively, since a browser says so only later.
async function openEngine({ core, gpu, options, notify }: LoadJob): Promise<number> {
  let context = options.context ?? 0; // the core's default
  let wanted = 0;
  const open = () => {
    context = core.ask<number>("open_engine", context, options.batch);
    wanted ||= context;
  };
  for (; ; context >>= 1) {
    try {
      await gpu.allocating(context ? `a context of ${context} tokens` : "the context", open);
      break;
    } catch (error) {
      const tooLarge = error instanceof GunnelError && error.code === "memory";
      if (!tooLarge || options.context || context <= LEAST_CONTEXT) throw error;
      core.run("close_engines");
    }
  }
  if (context < wanted)
    notify({ kind: "engine", message: `the context is ${context} tokens, as ${wanted} did not fit on the GPU` });
  return context;
}

/** `wants` and `supply` name the core's calls. */
export async function sendWeights(job: Reading, total: number, wants: string, supply: string): Promise<void> {
  const { core, gpu, files, signal, progress } = job;
  let loaded = 0;
  for (let wanted; (wanted = core.ask<Wanted | null>(wants));) {
    const { ofAdapter, file, offset, bytes } = wanted;
    const slice = await (ofAdapter ? job.adapter! : files).read(file, offset, bytes);
    await gpu.until(() => core.run("has_room") !== 0, signal);
    core.lend(slice?.parts ?? [], (data, length) => {
      if (length !== bytes) throw new GunnelError("io", `${file} has changed while it was being read; load it again`);
      core.ask(supply, data);
    });
    loaded += bytes;
    progress({ phase: slice?.downloaded ? "download" : "read", loaded, total });
  }
}

export async function loadModel(job: LoadJob): Promise<ModelInfo> {
  const { core, gpu, files, options, signal, progress } = job;
  await readHeaders(job);
  if (job.adapter) {
    await readHeaders({ ...job, files: job.adapter }, job.adapter.entry, "open_adapter");
    core.run("attach_adapter");
  }
  const { fileBytes, ...info } = await gpu.allocating("the model's weights", () =>
    core.ask<Omit<ModelInfo, "name" | "context"> & { fileBytes: number }>(
      "open_model",
      options.quant,
      options.mmproj === false,
    ),
  );
  const context = await openEngine(job);
  await sendWeights(job, fileBytes, "weights_want", "supply_weights");
  progress({ phase: "compile", loaded: fileBytes, total: fileBytes });
  await gpu.idle(signal);
  await gpu.measureLatency();
  progress({ phase: "ready", loaded: fileBytes, total: fileBytes });
  // They were 32-bit floats, and 0.7 reads better than 0.699999988.
  for (const key of ["temperature", "top_p", "min_p", "repeat_penalty"] as const)
    info.sampling[key] = Number(info.sampling[key].toPrecision(6));
  return { ...info, name: files.name, context };
}
