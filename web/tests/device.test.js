// The GPU, through Dawn in Node: logits, a device of the caller's, lack of memory, loss and pacing.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { create } from "webgpu";
import { load } from "../dist/node.js";
import { Pace } from "../dist/pace.js";
import { makeModels, REPLY } from "./harness.js";
import { ACROSS_KERNELS, assertLogitsMatch, difference, nativeLogits, TOKENS } from "./logits.js";
import { TOOLS } from "./schemas.js";

const models = makeModels();
const expected = nativeLogits(models);
const webgpu = create([]);
const quiet = { onNotice() {} };
const messages = [{ role: "user", content: "Hello" }];

/** With WebGPU's default limits. `vendor` passes it off as a real GPU, which gets other kernels and a deep queue. */
async function openDevice(vendor) {
  const adapter = await webgpu.requestAdapter();
  const device = await adapter.requestDevice({
    requiredFeatures: ["subgroups"].filter((f) => adapter.features.has(f)),
  });
  return vendor ? Object.defineProperty(device, "adapterInfo", { value: { vendor } }) : device;
}

async function withEngine(source, options, use) {
  const engine = await load(join(models, source), { ...quiet, ...options });
  try {
    return await use(engine);
  } finally {
    await engine.dispose();
  }
}

test("logits match native gunnel's, from any shard, and another model's do not", async () => {
  const logits = (source) => withEngine(source, { batch: 4 }, (engine) => engine.logits(TOKENS));
  assertLogitsMatch(await logits("sharded-00002-of-00002.gguf"), expected);
  assert.ok(difference(await logits("other.gguf"), expected) > 0.5);
});

test("the kernels of a real GPU pass a browser's validation, and match too", async () => {
  const device = await openDevice("nvidia");
  await withEngine("random.gguf", { device }, async (engine) => {
    assert.equal(engine.adapter.software, false);
    assertLogitsMatch(await engine.logits(TOKENS), expected, ACROSS_KERNELS);
    assertLogitsMatch(
      await engine.logits(TOKENS.slice(0, 1)),
      expected.subarray(0, engine.model.vocabulary),
      ACROSS_KERNELS,
    );
  });
  // The device is still the caller's to use.
  await withEngine("scripted", { device }, async (engine) => {
    const { choices } = await engine.completions.create({ prompt: "0", max_tokens: 40 });
    assert.equal(choices[0].text, "1234567890".repeat(4));
    for (let turn = 0; turn < 2; turn++)
      assert.equal((await engine.chat.completions.create({ messages })).choices[0].message.content, REPLY);
  });
  device.destroy();
});

/** Reports a lack of memory, late as a browser does, whenever its buffers come to more than `room` bytes. */
async function openSmallDevice(room) {
  const device = await openDevice();
  const [createBuffer, push, pop] = ["createBuffer", "pushErrorScope", "popErrorScope"].map((name) =>
    device[name].bind(device),
  );
  const live = new Set();
  const scopes = [];
  const used = () => [...live].reduce((sum, buffer) => sum + buffer.size, 0);
  const overrides = {
    createBuffer(descriptor) {
      const buffer = createBuffer(descriptor);
      live.add(Object.defineProperty(buffer, "destroy", { value: () => live.delete(buffer) }));
      return buffer;
    },
    pushErrorScope: (filter) => scopes.push(filter) && push(filter),
    popErrorScope() {
      const full = scopes.pop() === "out-of-memory" && used() > room;
      return pop().then((error) => (full ? { message: "out of memory" } : error));
    },
  };
  for (const [name, value] of Object.entries(overrides)) Object.defineProperty(device, name, { value });
  return { device, used };
}

test("a default context shrinks to fit, a stated one fails, and no buffer is left behind", async () => {
  const { device, used } = await openSmallDevice(2_000_000);
  const notices = [];
  await withEngine("scripted", { device, onNotice: (notice) => notices.push(notice.message) }, async (engine) => {
    assert.ok(engine.model.context < 8192);
    assert.match(notices.at(-1), new RegExp(`${engine.model.context} tokens, as 8192 did not fit`));
    assert.equal((await engine.memory()).gpuBytes, used());
    assert.equal((await engine.chat.completions.create({ messages })).choices[0].message.content, REPLY);
  });
  await assert.rejects(withEngine("scripted", { device, context: 8192 }), { code: "memory", message: /8192 tokens/ });
  await assert.rejects(withEngine("random.gguf", { device }), { code: "memory", message: /weights/ });
  assert.equal(used(), 0);
  device.destroy();
});

/** `loseAfter(count)` destroys it in place of the submit that follows so many. */
async function openDoomedDevice() {
  const device = await openDevice();
  const submit = device.queue.submit.bind(device.queue);
  let submitsLeft = Infinity;
  const value = (commands) => (submitsLeft-- === 0 ? device.destroy() : submit(commands));
  Object.defineProperty(device, "queue", { value: Object.defineProperty(device.queue, "submit", { value }) });
  return { device, loseAfter: (count) => (submitsLeft = count) };
}

test("a device lost in the middle of a tool call changes nothing in the stream", async () => {
  const { device, loseAfter } = await openDoomedDevice();
  const notices = [];
  const onNotice = (notice) => notices.push(notice.kind);
  await withEngine("caller", { device, context: 512, onNotice }, async (engine) => {
    const request = { messages, tools: TOOLS, tool_choice: "required", parallel_tool_calls: false, seed: 3, n: 2 };
    async function deltas(onArguments) {
      const seen = [];
      for await (const { choices } of await engine.chat.completions.create({ ...request, stream: true })) {
        const [{ index, delta, finish_reason }] = choices;
        seen.push([index, delta.tool_calls?.[0].function, finish_reason]);
        if (index === 1 && delta.tool_calls?.[0].function.arguments) onArguments();
      }
      return seen;
    }
    const expected = await deltas(() => {});
    let armed = false;
    assert.deepEqual(await deltas(() => (armed ||= loseAfter(2))), expected);
    assert.deepEqual([expected.at(-1)[2], ...notices.slice(-2)], ["tool_calls", "device-lost", "recovered"]);
  });
});

test("a reply goes on after its device is lost, with the text that it was holding back", async () => {
  const { device, loseAfter } = await openDoomedDevice();
  const notices = [];
  await withEngine(
    "scripted",
    { device, context: 64, onNotice: (notice) => notices.push(notice.kind) },
    async (engine) => {
      loseAfter(5);
      const { choices, usage } = await engine.completions.create({ prompt: "0", stop: "23456789x", max_tokens: 12 });
      assert.deepEqual([choices[0].text, usage.prompt_tokens, usage.completion_tokens], ["123456789012", 1, 12]);
      assert.deepEqual(notices.slice(-2), ["device-lost", "recovered"]);
    },
  );
});

test("the queue covers the browser's latency, and is short on a slow GPU", async () => {
  async function depth(latency, submitTime) {
    let now = 0;
    const pace = new Pace(() => now);
    await pace.measureLatency(async () => (now += latency));
    pace.started();
    return Array.from({ length: 60 }, () => (now += submitTime) && pace.finished()).at(-1);
  }
  assert.equal(await depth(4, 1), 16);
  assert.equal(await depth(4, 100), 3);
  assert.equal(await depth(100, 25), 10);
});
