// The package in Node, on the npm package `webgpu`. index.ts has the same exports.
import { readFile } from "node:fs/promises";
import { reportAdapter } from "./adapter.js";
import { deleteModel, listModels } from "./cache.js";
import { type CreateBackend, loadEngine } from "./engine.js";
import { diskStore, openPath } from "./node_files.js";
import { decodeInNode } from "./node_sound.js";
import { messageOf, type Platform } from "./platform.js";
import { Runtime } from "./runtime.js";
import {
  type DeleteCachedModel,
  type DescribeAdapter,
  GunnelError,
  type ListCachedModels,
  type Load,
} from "./types.js";

export * from "./types.js";

// Dawn crashes if its instance is collected before all that came from it, so there is one, for good.
let instance: GPU | undefined;

// The first three offer subgroup matrices. No kernel expects its workgroup memory to start as zeros.
const TOGGLES = "allow_unsafe_apis,vulkan_enable_f16_on_nvidia,use_vulkan_memory_model,disable_workgroup_init";

const node: Platform = {
  store: diskStore,
  openPath,
  remedy: () => "install or update the GPU's driver (on Linux, its Vulkan driver)",
  wasm: (full) =>
    readFile(full ? new URL("./gunnel-full.wasm", import.meta.url) : new URL("./gunnel.wasm", import.meta.url)),

  async decodePicture(file) {
    const { default: sharp } = await import("sharp").catch((cause: unknown) => {
      const message = `Node cannot decode pictures by itself; run \`npm install sharp\` (${messageOf(cause)})`;
      throw new GunnelError("unsupported", message, { cause });
    });
    const picture = sharp(file, { ignoreIcc: true, failOn: "error" }).toColourspace("srgb").ensureAlpha().raw();
    return picture.toBuffer({ resolveWithObject: true }).then(
      ({ data, info: { width, height } }) => ({ width, height, read: () => data }),
      () => undefined,
    );
  },

  async webgpu() {
    const { create } = await import("webgpu").catch((cause: unknown) => {
      const message = `Node has no WebGPU of its own; run \`npm install webgpu\` (${messageOf(cause)})`;
      throw new GunnelError("no-webgpu", message, { cause });
    });
    return (instance ??= create([`enable-dawn-features=${TOGGLES}`]));
  },
};

const createBackend: CreateBackend = (source, options, events) => {
  if (options.worker) throw new GunnelError("unsupported", "Node has no Web Workers; leave out the worker option");
  return new Runtime(node, source, options, events);
};

export const load: Load = (source, options = {}) => loadEngine(createBackend, source, options, decodeInNode);
export const describeAdapter: DescribeAdapter = (options = {}) => reportAdapter(node, options);
export const listCachedModels: ListCachedModels = () => listModels(node.store);
export const deleteCachedModel: DeleteCachedModel = (source) => deleteModel(node.store, source);
