// Carries out the calls of a program that was built with piped_host.c.
import { Buffer } from "node:buffer";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const [MAP_READ, COPY_SRC, COPY_DST, STORAGE] = [1, 4, 8, 128];
const COMPUTE_STAGE = 4;

export class Host {
    objects = new Map();

    constructor(device) {
        this.device = device;
    }

    /** Resolves to true if the program succeeded. Rejects if Dawn refused anything. */
    async run(program, matrices, ...rest) {
        const { limits } = this.device;
        const numbers = [
            Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize, 2 ** 30),
            limits.maxStorageBuffersPerShaderStage,
            limits.maxComputeWorkgroupStorageSize,
            limits.maxComputeInvocationsPerWorkgroup,
        ];
        const child = spawn(program, [...numbers, ...matrices, ...rest], { stdio: ["pipe", "pipe", "inherit"] });
        const closed = once(child, "close");
        for await (const line of createInterface({ input: child.stdout })) {
            const [call, ...values] = JSON.parse(line);
            this.device.pushErrorScope("validation");
            const answer = await this[call](...values);
            const error = await this.device.popErrorScope();
            if (error) {
                child.kill();
                throw new Error(error.message);
            }
            if (answer) child.stdin.write(answer);
        }
        return (await closed)[0] === 0;
    }

    buffer(id, size, readback) {
        const usage = COPY_DST | (readback ? MAP_READ : STORAGE | COPY_SRC);
        this.objects.set(id, this.device.createBuffer({ size, usage }));
    }

    write(id, offset, hex) {
        this.device.queue.writeBuffer(this.objects.get(id), offset, Uint8Array.from(Buffer.from(hex, "hex")));
    }

    pipeline(id, label, code, bindings, writable) {
        const entries = Array.from({ length: bindings }, (_, binding) => {
            const type = (writable >> binding) & 1 ? "storage" : "read-only-storage";
            return { binding, visibility: COMPUTE_STAGE, buffer: { type } };
        });
        const bindGroupLayouts = [this.device.createBindGroupLayout({ entries })];
        const layout = this.device.createPipelineLayout({ bindGroupLayouts });
        const module = this.device.createShaderModule({ label, code });
        this.objects.set(id, this.device.createComputePipeline({ label, layout, compute: { module } }));
    }

    bindings(id, pipeline, ranges) {
        const entries = ranges.map(([buffer, offset, size], binding) => {
            return { binding, resource: { buffer: this.objects.get(buffer), offset, size } };
        });
        const layout = this.objects.get(pipeline).getBindGroupLayout(0);
        this.objects.set(id, this.device.createBindGroup({ layout, entries }));
    }

    release(id) {
        this.objects.get(id)?.destroy?.();
        this.objects.delete(id);
    }

    submit(dispatches, readback, result, offset, bytes) {
        const encoder = this.device.createCommandEncoder();
        const pass = encoder.beginComputePass();
        for (const [pipeline, bindings, across, down] of dispatches) {
            pass.setPipeline(this.objects.get(pipeline));
            pass.setBindGroup(0, this.objects.get(bindings));
            pass.dispatchWorkgroups(across, down);
        }
        pass.end();
        if (readback) encoder.copyBufferToBuffer(this.objects.get(result), offset, this.objects.get(readback), 0, bytes);
        this.device.queue.submit([encoder.finish()]);
    }

    async read(id) {
        const buffer = this.objects.get(id);
        await buffer.mapAsync(MAP_READ);
        const answer = Buffer.concat([Buffer.alloc(4), new Uint8Array(buffer.getMappedRange())]);
        answer.writeUInt32LE(buffer.size);
        buffer.unmap();
        return answer;
    }
}
