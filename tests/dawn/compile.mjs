// Compiles shaders with Dawn, Chromium's WebGPU, on a device with the limits of each one's profile. Reads them
// from standard input as list_shaders prints them, prints Dawn's complaints, and exits with 1 if there are any.
import process from "node:process";
import { createInterface } from "node:readline";
import { create } from "webgpu";
import { openWithMatrices } from "./adapter.mjs";

const real = create([]);
// This one only validates, in a third of the time. It has WebGPU's default limits.
const validator = process.argv.includes("--validate") ? create(["backend=null"]) : real;
const devices = new Map();

// Compatibility mode has the lowest limits, which the profile's then raise. A limit past the adapter's own is cut
// to that.
async function openDevice({ limits, subgroups, matrices }, large) {
    if (matrices) {
        return (await openWithMatrices()).device;
    }
    const adapter = await (large ? real : validator).requestAdapter({ featureLevel: "compatibility" });
    if (!adapter) {
        throw new Error("Dawn found no adapter; set VK_DRIVER_FILES to lavapipe's manifest");
    }
    const wanted = { ...limits, maxComputeWorkgroupSizeX: limits.maxComputeInvocationsPerWorkgroup };
    const requiredLimits = Object.fromEntries(
        Object.entries(wanted).map(([name, value]) => [name, Math.min(value, adapter.limits[name])]),
    );
    const requiredFeatures = subgroups ? ["core-features-and-limits", "subgroups"] : [];
    return adapter.requestDevice({ requiredFeatures, requiredLimits });
}

// Workgroup memory and size are checked only when a pipeline is made.
async function complaint(device, { source, limits }) {
    device.pushErrorScope("validation");
    const module = device.createShaderModule({ code: source });
    device.createComputePipeline({ layout: "auto", compute: { module } });
    const message = (await device.popErrorScope())?.message;
    // This is looked for last, and the profile's matrices may not be this adapter's.
    if (message?.includes("Subgroup matrix usage found which is not supported by the device")) {
        return undefined;
    }
    // The profile may have more workgroup memory than this adapter.
    const bytes = message?.match(/total use of workgroup storage \((\d+) bytes\)/)?.[1];
    return bytes && Number(bytes) <= limits.maxComputeWorkgroupStorageSize ? undefined : message;
}

function isPastDefaultLimits(source) {
    return Number(source.match(/@workgroup_size\((\d+)/)[1]) > 256 || source.includes("@binding(8)");
}

let compiled = 0;
let refused = 0;
for await (const line of createInterface({ input: process.stdin })) {
    const shader = JSON.parse(line);
    const large = isPastDefaultLimits(shader.source);
    const key = JSON.stringify([shader.limits, shader.subgroups, shader.matrices, large]);
    if (!devices.has(key)) {
        devices.set(key, await openDevice(shader, large));
    }
    const message = await complaint(devices.get(key), shader);
    compiled += message ? 0 : 1;
    refused += message ? 1 : 0;
    if (message) {
        process.stdout.write(`${shader.name} (${shader.origin}, ${shader.profile}): ${message}\n`);
    }
}
// Dawn keeps Node alive.
process.stdout.write(`${compiled} compiled, ${refused} refused\n`, () => process.exit(refused ? 1 : 0));
