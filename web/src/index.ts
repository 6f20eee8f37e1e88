// The package in a browser. node.ts has the same exports.
import { reportAdapter } from "./adapter.js";
import { browser } from "./browser.js";
import { deleteModel, listModels } from "./cache.js";
import { type CreateBackend, loadEngine } from "./engine.js";
import { Runtime } from "./runtime.js";
import type { DeleteCachedModel, DescribeAdapter, ListCachedModels, Load } from "./types.js";
import { WorkerBackend } from "./worker_backend.js";

export * from "./types.js";

const createBackend: CreateBackend = (source, options, events) =>
  options.worker ? new WorkerBackend(source, options, events) : new Runtime(browser, source, options, events);

export const load: Load = (source, options = {}) => loadEngine(createBackend, source, options);
export const describeAdapter: DescribeAdapter = (options = {}) => reportAdapter(browser, options);
export const listCachedModels: ListCachedModels = () => listModels(browser.store);
export const deleteCachedModel: DeleteCachedModel = (source) => deleteModel(browser.store, source);
