// When the package takes tensor cores, through Dawn in Node. tests/dawn/check.mjs checks their kernels.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { create } from "webgpu";
import { describeAdapter, load } from "../dist/node.js";
import { makeModels } from "./harness.js";
import { ACROSS_KERNELS, assertLogitsMatch, nativeLogits, TOKENS } from "./logits.js";

const models = makeModels();
const expected = nativeLogits(models);
const webgpu = create(["enable-dawn-features=allow_unsafe_apis,vulkan_enable_f16_on_nvidia,use_vulkan_memory_model"]);

/** Passes the adapter off as a real GPU, and tells which kernels for tensor cores it got. With any, logits must match. */
async function tensorCoreKernels({ limits, info, rewrite = (code) => code }) {
  const adapter = await webgpu.requestAdapter();
  const requiredFeatures = ["shader-f16", "subgroups", "chromium-experimental-subgroup-matrix"];
  const device = await adapter.requestDevice({ requiredFeatures });
  const { subgroupMatrixConfigs, subgroupMinSize, subgroupMaxSize } = adapter.info;
  const value = { vendor: "nvidia", subgroupMatrixConfigs, subgroupMinSize, subgroupMaxSize, ...info };
  Object.defineProperty(device, "adapterInfo", { value });
  const kernels = new Set();
  const createShaderModule = device.createShaderModule.bind(device);
  device.createShaderModule = ({ label = "", code }) => {
    for (const name of label.match(/^[a-z]+_tensor_cores/) ?? []) kernels.add(name);
    return createShaderModule({ label, code: rewrite(code) });
  };
  const engine = await load(join(models, "random.gguf"), { device, limits, batch: 128, onNotice() {} });
  if (kernels.size) assertLogitsMatch(await engine.logits(TOKENS), expected, ACROSS_KERNELS);
  assert.equal(engine.adapter.subgroupMatrices, kernels.size > 0);
  await engine.dispose();
  device.destroy();
  return [...kernels].sort();
}

test("Node offers subgroup matrices with no setting", async () => {
  assert.equal((await describeAdapter()).subgroupMatrices, true);
});

test("prompts are read on tensor cores, even if a device lists no sizes and its subgroups may be larger", async () => {
  const info = { subgroupMatrixConfigs: [], subgroupMaxSize: 32 };
  assert.deepEqual(await tensorCoreKernels({ info }), ["attention_tensor_cores", "matmul_tensor_cores"]);
});

test("a limit, matrices that sum in f16, or another syntax for them leaves the usual kernels", async () => {
  const halves = { componentType: "f16", resultComponentType: "f16", M: 8, N: 8, K: 8 };
  assert.deepEqual(await tensorCoreKernels({ limits: "subgroup-matrix=0" }), []);
  assert.deepEqual(await tensorCoreKernels({ info: { subgroupMatrixConfigs: [halves] } }), []);
  assert.deepEqual(await tensorCoreKernels({ rewrite: (code) => code.replaceAll("row_major", "by_rows") }), []);
});
