// A backend that runs in a Web Worker; worker.ts is its other end. Calls take turns, so messages need no ids.
import type { Backend, BackendOptions, Calls, Emit, Events, Source } from "./backend.js";
import { canonical } from "./locate.js";
import { type ErrorCode, GunnelError } from "./types.js";

export type ToWorker =
  | { kind: "create"; source: Source; options: BackendOptions }
  | { kind: "call"; name: keyof Calls; argument: Calls[keyof Calls][0] }
  | { kind: "abort" | "close" };

export type FromWorker =
  { kind: keyof Events | "item" | "result"; value: unknown } | { kind: "error"; code: ErrorCode; message: string };

export class WorkerBackend implements Backend {
  readonly #worker: Worker;
  #pending?: { resolve: (value: unknown) => void; reject: (error: unknown) => void; emit?: Emit };
  #failure?: GunnelError;

  constructor(source: Source, options: BackendOptions, events: Events) {
    // A relative URL would mean another file to the worker.
    const absolute = (given: Source) => (typeof given === "string" ? canonical(given) : given);
    const lora = options.lora && absolute(options.lora);
    // Bundlers look for this exact form.
    this.#worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
    this.#worker.onmessage = ({ data }: MessageEvent<FromWorker>) => {
      if (data.kind === "error") this.#pending?.reject(new GunnelError(data.code, data.message));
      else if (data.kind === "result") this.#pending?.resolve(data.value);
      else if (data.kind === "item") this.#pending?.emit?.(data.value);
      else events[data.kind](data.value as never);
    };
    this.#worker.onerror = (event) => {
      const remedy = "check that worker.js is served from the page's own origin, or leave out the worker option";
      this.#failure = new GunnelError("io", `the worker failed (${event.message ?? "it did not load"}); ${remedy}`);
      this.#pending?.reject(this.#failure);
    };
    this.#worker.postMessage({
      kind: "create",
      source: absolute(source),
      options: { ...options, lora },
    } satisfies ToWorker);
  }

  async call<K extends keyof Calls>(
    name: K,
    argument: Calls[K][0],
    signal: AbortSignal,
    emit: Emit,
  ): Promise<Calls[K][1]> {
    const abort = () => this.#worker.postMessage({ kind: "abort" } satisfies ToWorker);
    signal.addEventListener("abort", abort);
    try {
      return await this.#exchange({ kind: "call", name, argument }, emit);
    } finally {
      signal.removeEventListener("abort", abort);
    }
  }

  async close(): Promise<void> {
    await this.#exchange({ kind: "close" }).catch(() => {});
    this.#worker.terminate();
  }

  #exchange(message: ToWorker, emit?: Emit): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#pending = { resolve, reject, emit };
      this.#worker.postMessage(message);
    });
  }
}
