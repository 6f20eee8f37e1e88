// Dawn, as the npm package sets it up in Node.
import { create } from "webgpu";

const TOGGLES = "allow_unsafe_apis,vulkan_enable_f16_on_nvidia,use_vulkan_memory_model,disable_workgroup_init";
export const MATRIX_FEATURES = ["shader-f16", "subgroups", "chromium-experimental-subgroup-matrix"];

// Dawn crashes if its instance is collected.
const instances = [];

export function createDawn(...options) {
    instances.push(create([`enable-dawn-features=${TOGGLES}`, ...options]));
    return instances.at(-1);
}

/** A device with all that the best adapter offers, and each gpu_matrices (see src/gpu/gpu.h) that it can run. */
export async function openWithMatrices() {
    const adapter = await createDawn().requestAdapter({ powerPreference: "high-performance" });
    if (!MATRIX_FEATURES.every((feature) => adapter?.features.has(feature))) {
        throw new Error("Dawn found no adapter with subgroup matrices; set VK_DRIVER_FILES to lavapipe's manifest");
    }
    const requiredLimits = {};
    for (const name in adapter.limits) {
        if (/^max(Compute|Buffer|StorageBuffer(Binding|sPer))/.test(name)) requiredLimits[name] = adapter.limits[name];
    }
    const { subgroupMatrixConfigs, subgroupMinSize, subgroupMaxSize } = adapter.info;
    const offered = [...subgroupMatrixConfigs]
        .filter((config) => config.componentType === "f16" && config.resultComponentType === "f32")
        .map(({ M, N, K }) => [M, N, K, subgroupMinSize, subgroupMaxSize]);
    return { device: await adapter.requestDevice({ requiredFeatures: MATRIX_FEATURES, requiredLimits }), offered };
}
