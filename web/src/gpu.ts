// The browser's half of src/gpu/gpu.h. web/core/host.h declares these calls, and web/core/device.c makes them.
import type { OpenDevice } from "./adapter.js";
import type { Core } from "./core.js";
import { Pace } from "./pace.js";
import { type Bytes, messageOf } from "./platform.js";
import { GunnelError } from "./types.js";

// Spelled out, since Node has no GPUBufferUsage, GPUShaderStage or GPUMapMode.
const [MAP_READ, COPY_SRC, COPY_DST, STORAGE] = [1, 4, 8, 128];
const COMPUTE_STAGE = 4;

interface Pipeline {
  layout: GPUBindGroupLayout;
  descriptor: GPUComputePipelineDescriptor;
  compiled?: GPUComputePipeline;
}

export const GPU_CALLS = [
  "create_buffer",
  "write",
  "create_pipeline",
  "create_bindings",
  "release",
  "submit",
  "read",
] as const;

export class Gpu {
  /** The first failure of the device; it is sticky. */
  fault?: GunnelError;
  lost = false;

  readonly #core: Core;
  readonly #opened: OpenDevice;
  readonly #device: GPUDevice;
  // By the addresses of their structs.
  readonly #buffers = new Map<number, GPUBuffer>();
  readonly #pipelines = new Map<number, Pipeline>();
  readonly #bindings = new Map<number, GPUBindGroup>();
  readonly #arrived = new Map<number, Bytes>();

  readonly #pace = new Pace();
  #compiling = 0;
  #inFlight = 0;
  #lastSubmit: Promise<void> = Promise.resolve();
  #wake?: () => void;

  constructor(core: Core, opened: OpenDevice) {
    this.#core = core;
    this.#opened = opened;
    this.#device = opened.device;
    // A page's device may outlive this engine by far, and must not keep its memory alive.
    const self = new WeakRef(this);
    void this.#device.lost.then(Gpu.#lossHandler(self));
  }

  static #lossHandler(self: WeakRef<Gpu>): (info: GPUDeviceLostInfo) => void {
    return (info) => {
      const gpu = self.deref();
      if (gpu) gpu.#lose(info.message);
    };
  }

  // ---- Waiting ----

  /** Resolves once `holds` is true, which is asked at once and whenever the device has made progress. */
  async until(holds: () => boolean, signal: AbortSignal): Promise<void> {
    const wake = () => this.#wake?.();
    signal.addEventListener("abort", wake);
    try {
      for (;;) {
        signal.throwIfAborted();
        if (this.fault) throw this.fault;
        if (holds()) return;
        await new Promise<void>((resolve) => (this.#wake = resolve));
      }
    } finally {
      signal.removeEventListener("abort", wake);
    }
  }

  /** All submits have finished, and all pipelines have compiled. */
  idle(signal: AbortSignal): Promise<void> {
    return this.until(() => this.#inFlight + this.#compiling === 0, signal);
  }

  /** Runs calls that allocate, and waits to hear whether the device had room. A lack of it is not sticky. */
  async allocating<T>(what: string, calls: () => T): Promise<T> {
    this.#device.pushErrorScope("validation");
    this.#device.pushErrorScope("out-of-memory");
    let result: T;
    let scopes: Promise<(GPUError | null)[]>;
    try {
      result = calls();
    } finally {
      scopes = Promise.all([this.#popScope(), this.#popScope()]);
    }
    const [memory, validation] = await scopes;
    if (memory) {
      const remedy = "use a smaller model or context, or close other programs that use the GPU";
      throw new GunnelError("memory", `${this.#opened.report.name} has no room for ${what}; ${remedy}`);
    }
    if (validation) this.#fail(validation.message);
    if (this.fault) throw this.fault;
    return result;
  }

  async measureLatency(): Promise<void> {
    await this.#pace.measureLatency(() => {
      this.#device.queue.submit([this.#device.createCommandEncoder().finish()]);
      return this.#device.queue.onSubmittedWorkDone().catch(() => {});
    });
  }

  close(): void {
    this.fault ??= new GunnelError("device", "the GPU was closed");
    for (const buffer of this.#buffers.values()) buffer.destroy();
    if (this.#opened.owned) this.#device.destroy();
  }

  // Some browsers reject it on a lost device, which `lost` reports.
  #popScope(): Promise<GPUError | null> {
    return this.#device.popErrorScope().catch(() => null);
  }

  #fail(detail: string): void {
    const remedy = "update the browser and the GPU's driver, and report this if it persists";
    this.fault ??= new GunnelError("device", `${this.#opened.report.name} refused the work (${detail}); ${remedy}`);
    this.#wake?.();
  }

  #lose(detail: string): void {
    this.lost = true;
    const remedy = "close other programs that use the GPU, or use a smaller model";
    this.fault ??= new GunnelError("device", `${this.#opened.report.name} was lost (${detail}); ${remedy}`);
    this.#wake?.();
  }

  // ---- Called by the module ----

  create_buffer(address: number, size: number, readback: number): void {
    const usage = COPY_DST | (readback ? MAP_READ : STORAGE | COPY_SRC);
    this.#buffers.set(address, this.#device.createBuffer({ size, usage }));
  }

  write(buffer: number, offset: number, data: number, bytes: number): void {
    this.#device.queue.writeBuffer(this.#buffers.get(buffer)!, offset, this.#core.memory, data, bytes);
  }

  create_pipeline(address: number, name: number, source: number, bindings: number, writable: number): void {
    const label = this.#core.string(name);
    const entries = Array.from({ length: bindings }, (_, binding): GPUBindGroupLayoutEntry => {
      const type = (writable >> binding) & 1 ? "storage" : "read-only-storage";
      return { binding, visibility: COMPUTE_STAGE, buffer: { type } };
    });
    const layout = this.#device.createBindGroupLayout({ entries });
    const module = this.#device.createShaderModule({ label, code: this.#core.string(source) });
    const descriptor = {
      label,
      layout: this.#device.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: { module, entryPoint: "main" },
    };
    const pipeline: Pipeline = { layout, descriptor };
    this.#pipelines.set(address, pipeline);
    this.#compiling++;
    this.#device.createComputePipelineAsync(descriptor).then(
      (compiled) => {
        pipeline.compiled = compiled;
        this.#compiling--;
        this.#wake?.();
      },
      // After one more round trip, a shader's own error or the loss of the device has been reported, and says more.
      async (error) => {
        await module.getCompilationInfo().catch(() => {});
        this.#fail(`${label}: ${messageOf(error)}`);
      },
    );
  }

  create_bindings(address: number, pipeline: number, ranges: number, count: number): void {
    const entries = Array.from({ length: count }, (_, binding) => {
      const [buffer, offset, size] = new Float64Array(this.#core.memory, ranges + 24 * binding, 3);
      return { binding, resource: { buffer: this.#buffers.get(buffer!)!, offset, size } };
    });
    const { layout } = this.#pipelines.get(pipeline)!;
    this.#bindings.set(address, this.#device.createBindGroup({ layout, entries }));
  }

  release(address: number): void {
    this.#buffers.get(address)?.destroy();
    for (const table of [this.#buffers, this.#pipelines, this.#bindings, this.#arrived]) table.delete(address);
  }

  submit(dispatches: number, count: number, readback: number, result: number, offset: number, bytes: number): void {
    const target = this.#buffers.get(readback);
    this.#device.pushErrorScope("validation");
    const encoder = this.#device.createCommandEncoder();
    if (count) this.#encode(encoder.beginComputePass(), this.#core.words(dispatches, 4 * count));
    if (target) encoder.copyBufferToBuffer(this.#buffers.get(result)!, offset, target, 0, bytes);
    this.#device.queue.submit([encoder.finish()]);
    const scope = this.#popScope();
    const done = target ? this.#fetch(readback, target, bytes) : this.#device.queue.onSubmittedWorkDone();
    if (this.#inFlight++ === 0) this.#pace.started();
    // Submits are seen to finish in order, whichever promise settles first.
    this.#lastSubmit = Promise.allSettled([scope, done, this.#lastSubmit]).then(([checked, finished]) => {
      if (checked.status === "fulfilled" && checked.value) this.#fail(checked.value.message);
      else if (finished.status === "rejected") this.#lose(messageOf(finished.reason));
      if (this.fault) return;
      this.#inFlight--;
      this.#core.run("finished", this.#pace.finished());
      this.#wake?.();
    });
  }

  read(readback: number, into: number): void {
    const bytes = this.#arrived.get(readback)!;
    new Uint8Array(this.#core.memory, into, bytes.length).set(bytes);
  }

  // A dispatch is four words: its pipeline, its bindings, and its workgroups in two dimensions.
  #encode(pass: GPUComputePassEncoder, words: Uint32Array): void {
    for (let at = 0; at < words.length; at += 4) {
      if (at === 0 || words[at] !== words[at - 4]) {
        const pipeline = this.#pipelines.get(words[at]!)!;
        pass.setPipeline((pipeline.compiled ??= this.#device.createComputePipeline(pipeline.descriptor)));
      }
      pass.setBindGroup(0, this.#bindings.get(words[at + 1]!));
      pass.dispatchWorkgroups(words[at + 2]!, words[at + 3]);
    }
    pass.end();
  }

  async #fetch(readback: number, buffer: GPUBuffer, bytes: number): Promise<void> {
    try {
      await buffer.mapAsync(MAP_READ, 0, bytes);
      this.#arrived.set(readback, new Uint8Array(buffer.getMappedRange(0, bytes)).slice());
      buffer.unmap();
    } catch (error) {
      const released = this.#buffers.get(readback) !== buffer;
      if (!released) throw error;
    }
  }
}
