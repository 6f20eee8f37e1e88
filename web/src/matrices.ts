// Subgroup matrices, Dawn's experimental way to tensor cores.

export const MATRIX_FEATURE = "chromium-experimental-subgroup-matrix" as GPUFeatureName;

/** The fields of gpu_matrices, in src/gpu/gpu.h. */
export type Matrices = [m: number, n: number, k: number, fewestLanes: number, mostLanes: number];

interface MatrixInfo extends Partial<GPUAdapterInfo> {
  subgroupMatrixConfigs?: Iterable<{
    componentType: string;
    resultComponentType: string;
    M: number;
    N: number;
    K: number;
  }>;
}

// In Node a device lists none, though its adapter does.
const USUAL = [16, 8].map((size) => ({ componentType: "f16", resultComponentType: "f32", M: size, N: size, K: size }));

/** Those that multiply f16 and sum in f32, the largest first. */
export function offeredMatrices(info: MatrixInfo, features: GPUSupportedFeatures): Matrices[] {
  const { subgroupMatrixConfigs = [], subgroupMinSize, subgroupMaxSize } = info;
  const enabled = [MATRIX_FEATURE, "shader-f16", "subgroups"].every((feature) => features.has(feature));
  if (!enabled || !subgroupMinSize || !subgroupMaxSize) return [];
  const listed = [...subgroupMatrixConfigs];
  return (listed.length ? listed : USUAL)
    .filter((config) => config.componentType === "f16" && config.resultComponentType === "f32")
    .filter(({ M, N, K }) => [M, N, K].every((size) => size === 8 || size === 16))
    .sort((a, b) => b.M * b.N * b.K - a.M * a.N * a.K)
    .map(({ M, N, K }) => [M, N, K, subgroupMinSize, subgroupMaxSize]);
}

/** Their WGSL has changed between versions of Chromium, and may again. This has each form that the kernels use. */
async function compiles(device: GPUDevice, [m, n, k, , lanes]: Matrices): Promise<boolean> {
  const code = `enable subgroups; enable f16; enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);
var<workgroup> s: array<vec4u, 64>;
@compute @workgroup_size(${lanes}) fn main() {
  subgroupMatrixStore<row_major>(&s, 0u, subgroupMatrixMultiplyAccumulate(
    subgroupMatrixLoad<subgroup_matrix_left<f16, ${k}, ${m}>, row_major>(&s, 0u, 2u),
    subgroupMatrixLoad<subgroup_matrix_right<f16, ${n}, ${k}>, col_major>(&s, 0u, 2u),
    subgroup_matrix_result<f32, ${n}, ${m}>()), 4u);
}`;
  device.pushErrorScope("validation");
  device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code }) } });
  return !(await device.popErrorScope().catch(() => true));
}

export async function chooseMatrices(device: GPUDevice, info: MatrixInfo): Promise<Matrices | undefined> {
  for (const matrices of offeredMatrices(info, device.features)) if (await compiles(device, matrices)) return matrices;
  return undefined;
}
