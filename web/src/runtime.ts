// Runs the module on this thread, and brings the model back when its device is lost.
import { deviceArguments, openDevice } from "./adapter.js";
import type { Backend, BackendOptions, Calls, Embedded, EmbedJob, Emit, Events, Source } from "./backend.js";
import { Core, encoder } from "./core.js";
import { Gpu, GPU_CALLS } from "./gpu.js";
import { loadModel } from "./loader.js";
import { pickedFiles } from "./local.js";
import { canonical } from "./locate.js";
import type { ModelFiles, Outcome, Platform } from "./platform.js";
import { openRemote } from "./remote.js";
import type { Pictures } from "./sight.js";
import { type AdapterReport, GunnelError, type ModelInfo, type Reranking } from "./types.js";

const MAX_LOSSES_PER_CALL = 2;

type Handlers = {
  [K in keyof Calls]: (argument: Calls[K][0], signal: AbortSignal, emit: Emit) => Promise<Calls[K][1]>;
};

/** Lets new pipelines compile, and then polls until there is a result. */
async function result<T>(gpu: Gpu, poll: () => T | null | undefined, signal: AbortSignal): Promise<T> {
  let found: T | null | undefined;
  await gpu.idle(signal);
  await gpu.until(() => Boolean((found = poll())), signal);
  return found!;
}

export class Runtime implements Backend {
  readonly #platform: Platform;
  readonly #source: Source;
  readonly #options: BackendOptions;
  readonly #events: Events;
  readonly #core = new Core();
  #gpu?: Gpu;
  #model?: ModelInfo;
  #files?: ModelFiles;
  #mmproj?: string; // until the core has its headers
  #pictures?: Pictures;
  #full = false;
  #ready = false;
  #warned = false; // of a software adapter, which is also what a browser may offer after a loss

  constructor(platform: Platform, source: Source, options: BackendOptions, events: Events) {
    this.#platform = platform;
    this.#source = source;
    this.#options = { ...options };
    this.#events = events;
  }

  call<K extends keyof Calls>(name: K, argument: Calls[K][0], signal: AbortSignal, emit: Emit): Promise<Calls[K][1]> {
    return this.#handlers[name](argument, signal, emit);
  }

  close(): Promise<void> {
    this.#gpu?.close();
    this.#gpu = undefined;
    return Promise.resolve();
  }

  readonly #handlers: Handlers = {
    load: async (_, signal) => {
      this.#full = this.#options.lora !== undefined;
      await this.#instantiate();
      return this.#withModel(signal, () => null);
    },
    complete: ({ chat, request }, signal, emit) => this.#complete(chat, request, signal, emit),
    embed: (job, signal) => this.#withModel(signal, (gpu) => this.#embed(gpu, job, signal)),
    rerank: (request, signal) => this.#withModel(signal, (gpu) => this.#rerank(gpu, request, signal)),
    transcribe: async (job, signal, emit) => {
      const { transcribe } = await import("./speech.js");
      const told = { segments: 0, seconds: 0 };
      return this.#withModel(signal, (gpu) => transcribe({ core: this.#core, gpu, signal, emit }, job, told));
    },
    tokenize: ({ text, special }, signal) =>
      this.#withModel(signal, () =>
        this.#core.lend([encoder.encode(text)], (data, length) =>
          this.#core.ask<number[]>("tokenize", data, length, special),
        ),
      ),
    detokenize: (tokens, signal) => this.#withModel(signal, () => this.#askOfTokens<string>("detokenize", tokens)),
    logits: (tokens, signal) => this.#withModel(signal, (gpu) => this.#logits(gpu, tokens, signal)),
    memory: () => Promise.resolve({ wasmBytes: this.#core.memory.byteLength, gpuBytes: this.#core.run("gpu_bytes") }),
  };

  // ---- Loading ----

  async #instantiate(): Promise<void> {
    type Call = (...numbers: number[]) => void;
    // Addresses past 2 GiB arrive negative.
    const unsigned = (number: number) => (number < 0 ? number >>> 0 : number);
    const gpu = (): Record<(typeof GPU_CALLS)[number], Call> => this.#gpu!;
    const gpuCalls = GPU_CALLS.map((name): [string, Call] => [
      name,
      (...numbers) => gpu()[name](...numbers.map(unsigned)),
    ]);
    await this.#core.instantiate(await this.#platform.wasm(this.#full), {
      ...Object.fromEntries(gpuCalls),
      notice: (message) => this.#events.notice({ kind: "engine", message: this.#core.string(message) }),
      offer_picture: (number, address, length) => this.#pictures!.offer(number, address, length),
      take_picture: (number, address, width, height) => this.#pictures!.take(number, address, width, height),
      local_time: () => Date.now() / 1000 - new Date().getTimezoneOffset() * 60,
    });
  }

  async #openGpu(): Promise<[Gpu, AdapterReport]> {
    this.#core.run("close_device");
    await this.close();
    // The page's device serves once; after its loss gunnel opens its own.
    const opened = await openDevice(this.#platform, this.#options, this.#options.device);
    this.#gpu = new Gpu(this.#core, opened);
    const lowered = this.#core.ask<object>("open_device", ...deviceArguments(opened), this.#options.limits);
    if (opened.report.software && !this.#warned) {
      this.#warned = true;
      const message = `${opened.report.name} runs on the CPU, so replies will be very slow; ${this.#platform.remedy()}`;
      this.#events.notice({ kind: "software-adapter", message });
    }
    return [this.#gpu, { ...opened.report, ...lowered }];
  }

  async #openFiles(source: Source, signal: AbortSignal): Promise<ModelFiles> {
    if (typeof source !== "string") return pickedFiles(source);
    const context = { core: this.#core, store: this.#platform.store, options: this.#options, signal };
    return (
      (await this.#platform.openPath?.(source)) ??
      openRemote(canonical(source), { ...context, notify: this.#events.notice })
    );
  }

  async #load(signal: AbortSignal): Promise<void> {
    const { progress, notice: notify } = this.#events;
    this.#ready = false;
    progress({ phase: "open", loaded: 0, total: 0 });
    let [gpu, adapter] = await this.#openGpu();
    const files = (this.#files = await this.#openFiles(this.#source, signal));
    // The conversation must fit as it did before.
    const options = { ...this.#options, context: this.#model?.context ?? this.#options.context };
    let outcome: Outcome = "loaded";
    let lora: ModelFiles | undefined;
    const load = () => loadModel({ core: this.#core, gpu, files, adapter: lora, options, signal, progress, notify });
    const loadInFull = async () => {
      this.#core.run("close_device");
      await this.close();
      this.#full = true;
      await this.#instantiate();
      [gpu, adapter] = await this.#openGpu();
      return load();
    };
    const maySee = files.entry && (options.mmproj ?? files.names?.some((name) => /mmproj/i.test(name)));
    try {
      if (options.lora !== undefined) lora = await this.#openFiles(options.lora, signal);
      const model = await (maySee && !this.#full ? loadInFull() : load()).catch((error: unknown) => {
        if (this.#full || !(error instanceof GunnelError) || error.code !== "unsupported") throw error;
        return loadInFull();
      });
      const choose = () => this.#core.ask<string | null>("choose_mmproj", files.entry, JSON.stringify(files.names));
      this.#mmproj = (maySee && (options.mmproj ?? choose())) || undefined;
      this.#model = { ...model, vision: model.vision || this.#mmproj !== undefined };
    } catch (error) {
      const useless = error instanceof GunnelError && (error.code === "format" || error.code === "unsupported");
      outcome = useless ? "useless" : "interrupted";
      throw error;
    } finally {
      // A fault in the adapter must not cost the model its place in the cache.
      await files.close?.(options.lora && outcome === "useless" ? "interrupted" : outcome);
      await lora?.close?.(outcome);
    }
    this.#ready = true;
    this.#events.described({ adapter, model: this.#model });
  }

  /** Runs `work` with the model loaded, and again if the device is lost under it. */
  async #withModel<T>(signal: AbortSignal, work: (gpu: Gpu) => T | Promise<T>): Promise<T> {
    for (let losses = 0; ; losses++) {
      try {
        if (!this.#ready || this.#gpu?.fault) await this.#reload(signal);
        return await work(this.#gpu!);
      } catch (error) {
        signal.throwIfAborted();
        if (!this.#gpu?.lost || error !== this.#gpu.fault || losses === MAX_LOSSES_PER_CALL) throw error;
      }
    }
  }

  async #reload(signal: AbortSignal): Promise<void> {
    const recovering = this.#gpu?.fault !== undefined || this.#model !== undefined;
    if (this.#gpu?.lost) this.#options.device = undefined;
    if (recovering) this.#events.notice({ kind: "device-lost", message: "the GPU was lost; loading the model again" });
    await this.#load(signal);
    if (recovering) this.#events.notice({ kind: "recovered", message: "the model is back on the GPU" });
  }

  // ---- Running ----

  async #complete(chat: boolean, request: string, signal: AbortSignal, emit: Emit): Promise<null> {
    const core = this.#core;
    const poll = () => {
      const { out, done } = core.ask<{ out: unknown[]; done: boolean }>("poll_reply");
      for (const item of out) emit(item);
      return done;
    };
    let accepted = false;
    const start = () => {
      accepted ||= core.ask<true>("request", chat, request, this.#model!.name);
      core.ask("start_reply");
    };
    try {
      await this.#withModel(signal, (gpu) => {
        if (this.#model!.vision && request.includes('"image_url"'))
          return this.#look(gpu, request, start, poll, signal);
        start();
        return gpu.until(poll, signal);
      });
      return null;
    } finally {
      this.#pictures?.close();
      this.#pictures = undefined;
      core.run("stop");
    }
  }

  /** Runs a reply to pictures. `poll` tells whether it is done. */
  async #look(gpu: Gpu, request: string, start: () => void, poll: () => boolean, signal: AbortSignal): Promise<void> {
    const { addMmproj, loadEncoder, Pictures } = await import("./sight.js");
    const core = this.#core;
    const job = { core, gpu, files: this.#files!, signal, progress: this.#events.progress };
    if (!this.#pictures) await (this.#pictures = new Pictures(core)).decode(request, this.#platform, signal);
    if (this.#mmproj) await addMmproj(job, this.#mmproj);
    this.#mmproj = undefined;
    let done = await gpu.allocating("the picture encoder", () => (start(), poll()));
    while (!done) {
      await gpu.until(() => (done = poll()) || core.ask("encoder_wants") !== null, signal);
      if (!done) await loadEncoder(job);
    }
  }

  async #embed(gpu: Gpu, job: EmbedJob, signal: AbortSignal): Promise<Embedded> {
    const core = this.#core;
    let succeeded = false;
    try {
      for (const text of job.texts) {
        const isText = typeof text === "string";
        const bytes = isText ? encoder.encode(text) : new Uint8Array(text.buffer);
        core.lend([bytes], (data, length) => core.ask("add_text", data, length, isText, job.inputType));
      }
      await gpu.allocating("the embeddings", () =>
        core.ask("start_embedding", job.pooling, job.truncate, job.dimensions),
      );
      const poll = () => core.ask<{ address: number; tokens: number } | null>("poll_embedding");
      const { address, tokens } = await result(gpu, poll, signal);
      succeeded = true;
      return { vectors: new Float32Array(core.memory, address, job.texts.length * job.dimensions).slice(), tokens };
    } finally {
      core.run("end_embedding", succeeded);
    }
  }

  async #rerank(gpu: Gpu, request: string, signal: AbortSignal): Promise<Reranking> {
    const core = this.#core;
    let succeeded = false;
    try {
      await gpu.allocating("the scores", () => core.ask("start_rerank", request, this.#model!.name));
      const reply = await result(gpu, () => core.ask<{ out: Reranking[] }>("poll_rerank").out[0], signal);
      succeeded = true;
      return reply;
    } finally {
      core.run("stop");
      core.run("end_embedding", succeeded);
    }
  }

  #askOfTokens<T>(name: string, tokens: Int32Array<ArrayBuffer>, ...rest: number[]): T {
    return this.#core.lend([new Uint8Array(tokens.buffer)], (data) =>
      this.#core.ask<T>(name, data, tokens.length, ...rest),
    );
  }

  async #logits(gpu: Gpu, tokens: Int32Array<ArrayBuffer>, signal: AbortSignal): Promise<Float32Array> {
    const { vocabulary } = this.#model!;
    let all: Float32Array | undefined;
    try {
      for (let done = 0; !all || done < tokens.length;) {
        const rows = await gpu.allocating("the logits", () => this.#askOfTokens<number>("queue_logits", tokens, done));
        const address = await result(gpu, () => this.#core.ask<number>("poll_logits"), signal);
        all ??= new Float32Array(tokens.length * vocabulary);
        all.set(new Float32Array(this.#core.memory, address, rows * vocabulary), done * vocabulary);
        done += rows;
      }
      return all;
    } catch (error) {
      // A plan that was built on a failed allocation stays in the engine.
      if (error instanceof GunnelError && error.code === "memory") this.#ready = false;
      throw error;
    } finally {
      this.#core.run("end_logits");
    }
  }
}
