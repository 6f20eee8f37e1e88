// The WebAssembly module: web/core/core.h tells how its exports answer.
import type { Bytes } from "./platform.js";
import { type ErrorCode, GunnelError } from "./types.js";

type Argument = number | boolean | string | null | undefined;
type Imports = Record<string, (...numbers: number[]) => number | void>;

// By gnl_status.
const CODES: ErrorCode[] = ["device", "argument", "io", "format", "unsupported", "limit", "memory", "device"];

// The core's remedies, in this package's terms.
const REMEDIES: [RegExp, string][] = [
  [/quantize it while loading/, '$& (quant: "q4_0")'],
  [/ask to truncate it/, "$& (truncate: true)"],
  [/--quant/, "the option quant"],
  [/as a plain prompt/, "$& (completions.create)"],
  [/, or give another chat template/, ""],
  [/, or give the model's Jinja template.*/, ""],
  [/, and test the GPU with .*/, ""],
];

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
export const encoder = new TextEncoder();

export class Core {
  #exports!: Record<string, (...numbers: number[]) => number>;
  #memory!: WebAssembly.Memory;
  #state = 0;

  async instantiate(wasm: BufferSource, host: Imports): Promise<void> {
    const module = await WebAssembly.compile(wasm);
    // The C library links in calls for files and the environment. There are none.
    const wasi: Imports = {};
    const UNSUPPORTED = 52;
    const REALTIME = 0;
    for (const { name } of WebAssembly.Module.imports(module)) wasi[name] = () => UNSUPPORTED;
    wasi.environ_sizes_get = (count = 0, bytes = 0) => {
      this.words(count, 1)[0] = this.words(bytes, 1)[0] = 0;
      return 0;
    };
    wasi.clock_time_get = (clock, _precision, nanoseconds = 0) => {
      const milliseconds = clock === REALTIME ? Date.now() : performance.now();
      new DataView(this.memory).setBigUint64(nanoseconds >>> 0, BigInt(Math.round(milliseconds * 1e6)), true);
      return 0;
    };
    wasi.random_get = (address = 0, length = 0) => {
      crypto.getRandomValues(new Uint8Array(this.memory, address >>> 0, length));
      return 0;
    };
    const { exports } = await WebAssembly.instantiate(module, { host, wasi_snapshot_preview1: wasi });
    this.#exports = exports as Record<string, () => number>;
    this.#memory = exports.memory as WebAssembly.Memory;
    this.#exports._initialize!();
    this.#state = this.#exports.core_create!();
  }

  /** Views of it last until the next call into the module, which may grow it. */
  get memory(): ArrayBuffer {
    return this.#memory.buffer;
  }

  words(address: number, count: number): Uint32Array {
    return new Uint32Array(this.memory, address >>> 0, count);
  }

  string(address: number): string {
    const rest = new Uint8Array(this.memory, address >>> 0);
    return decoder.decode(rest.subarray(0, rest.indexOf(0)));
  }

  /** Lends the module a copy of the parts, joined and ended with a NUL. */
  lend<T>(parts: readonly Bytes[], use: (address: number, length: number) => T): T {
    const length = parts.reduce((sum, part) => sum + part.length, 0);
    const address = length < 2 ** 31 ? this.#exports.malloc!(length + 1) >>> 0 : 0;
    if (!address) throw new GunnelError("memory", "out of host memory; close other tabs and try again");
    const target = new Uint8Array(this.memory, address, length + 1);
    let filled = 0;
    for (const part of parts) {
      target.set(part, filled);
      filled += part.length;
    }
    target[length] = 0;
    try {
      return use(address, length);
    } finally {
      this.#exports.free!(address);
    }
  }

  /** Calls `core_<name>`, which cannot fail. */
  run(name: string, ...values: Argument[]): number {
    const at = values.findIndex((value) => typeof value === "string");
    if (at < 0) return this.#exports[`core_${name}`]!(this.#state, ...values.map((value) => Number(value ?? 0)));
    return this.lend([encoder.encode(values[at] as string)], (address) => this.run(name, ...values.with(at, address)));
  }

  /** Calls `core_<name>`, and returns its answer or throws its error. */
  ask<T>(name: string, ...values: Argument[]): T {
    const answer = this.run(name, ...values);
    if (answer) return JSON.parse(this.string(answer)) as T;
    const message = REMEDIES.reduce((text, [from, to]) => text.replace(from, to), this.string(this.#state + 4));
    throw new GunnelError(CODES[this.words(this.#state, 1)[0]!] ?? "device", message);
  }
}
