// Choosing, opening and describing a GPU.
import { chooseMatrices, MATRIX_FEATURE, type Matrices, offeredMatrices } from "./matrices.js";
import { messageOf, type Platform } from "./platform.js";
import { type AdapterReport, type DeviceOptions, GunnelError } from "./types.js";

const FEATURES: GPUFeatureName[] = ["shader-f16", "subgroups", MATRIX_FEATURE];
const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupsPerDimension",
] as const;

export interface OpenDevice {
  device: GPUDevice;
  owned: boolean;
  report: AdapterReport;
  matrices: Matrices | undefined;
  /** In Node the device lives only as long as this does. */
  webgpu: GPU | undefined;
}

async function requestAdapter(platform: Platform, options: DeviceOptions): Promise<[GPU, GPUAdapter]> {
  const webgpu = await platform.webgpu();
  if (!webgpu) throw new GunnelError("no-webgpu", `WebGPU is not available; ${platform.remedy()}`);
  // Chromium answers null while its GPU process is starting, or restarting after a lost device.
  for (const pause of [0, 100, 400, 1000]) {
    if (pause) await new Promise((resolve) => setTimeout(resolve, pause));
    const adapter = await webgpu.requestAdapter({ powerPreference: options.powerPreference ?? "high-performance" });
    if (adapter) return [webgpu, adapter];
  }
  throw new GunnelError("no-webgpu", `WebGPU offers no GPU here; ${platform.remedy()}`);
}

function describe(info: Partial<GPUAdapterInfo> = {}, { features, limits }: GPUAdapter | GPUDevice): AdapterReport {
  const { vendor = "", architecture = "", device = "", description = "" } = info;
  const words = [vendor, architecture, device, description].join(" ");
  // Browsers give a device's number, if anything, where Node gives its name with hyphens.
  const named = device && !device.startsWith("0x") ? device.replaceAll("-", " ").trim() : description;
  return {
    name: named || `${vendor} ${architecture}`.trim() || "an unnamed GPU",
    vendor,
    architecture,
    software: info.isFallbackAdapter === true || /swiftshader|llvmpipe|lavapipe|software|basic.render/i.test(words),
    f16: features.has("shader-f16"),
    subgroups: features.has("subgroups"),
    subgroupMatrices: offeredMatrices(info, features).length > 0,
    maxBufferBytes: limits.maxBufferSize,
  };
}

export async function reportAdapter(platform: Platform, options: DeviceOptions): Promise<AdapterReport> {
  const [, adapter] = await requestAdapter(platform, options);
  return describe(adapter.info, adapter);
}

async function survey(device: GPUDevice, info: GPUAdapterInfo): Promise<Pick<OpenDevice, "report" | "matrices">> {
  return { report: describe(info, device), matrices: await chooseMatrices(device, info) };
}

export async function openDevice(platform: Platform, options: DeviceOptions, given?: GPUDevice): Promise<OpenDevice> {
  if (given)
    return {
      device: given,
      owned: false,
      ...(await survey(given, given.adapterInfo)),
      webgpu: await platform.webgpu(),
    };
  const [webgpu, adapter] = await requestAdapter(platform, options);
  const report = describe(adapter.info, adapter);
  try {
    const device = await adapter.requestDevice({
      requiredFeatures: FEATURES.filter((feature) => adapter.features.has(feature)),
      requiredLimits: Object.fromEntries(LIMITS.map((limit) => [limit, adapter.limits[limit]])),
    });
    return { device, owned: true, ...(await survey(device, adapter.info)), webgpu };
  } catch (cause) {
    throw new GunnelError("device", `cannot open ${report.name} (${messageOf(cause)}); update its driver`, { cause });
  }
}

/** The arguments of core_open_device, but for the last. */
export function deviceArguments({ device, report, matrices, webgpu }: OpenDevice): (string | number | boolean)[] {
  const { limits } = device;
  // WebGPU does not tell a discrete GPU from an integrated one, and the latter's shorter submits are safe on both.
  const [DISCRETE, INTEGRATED, CPU] = [0, 1, 3];
  return [
    report.name,
    report.software ? CPU : /nvidia/i.test(report.vendor) ? DISCRETE : INTEGRATED,
    report.f16,
    report.subgroups,
    webgpu?.wgslLanguageFeatures.has("packed_4x8_integer_dot_product") ?? false,
    limits.maxBufferSize,
    limits.maxStorageBufferBindingSize,
    limits.maxStorageBuffersPerShaderStage,
    limits.maxComputeWorkgroupStorageSize,
    Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
    limits.maxComputeWorkgroupsPerDimension,
    ...(matrices ?? [0, 0, 0, 0, 0]),
  ];
}
