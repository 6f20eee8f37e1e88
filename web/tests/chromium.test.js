// The package in a page and in a worker, with models on another origin and the cache in OPFS.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, beforeEach, test } from "node:test";
import { launchChromium, makeModels, REPLY, serve, servePackage } from "./harness.js";
import { assertLogitsMatch, nativeLogits, nativeVectors, TOKENS } from "./logits.js";
import { assertValid, SCHEMAS, TOOLS } from "./schemas.js";

const MIB = 1 << 20;
const models = makeModels();
const expected = nativeLogits(models);
const size = statSync(join(models, "random.gguf")).size;
const [browser, site] = await Promise.all([launchChromium(), servePackage()]);
let context, page, server, uncaught;

async function openTab() {
  const tab = await context.newPage();
  tab.on("pageerror", (error) => uncaught.push(error));
  await tab.goto(site.url);
  await tab.evaluate((base) => {
    window.notices = [];
    window.phases = new Set();
    const report = {
      onNotice: ({ kind }) => window.notices.push(kind),
      onProgress: ({ phase }) => window.phases.add(phase),
    };
    // A batch of 1 spares SwiftShader most of the compiling.
    window.load = (source, options) =>
      window.gunnel.load(typeof source === "string" ? base + source : source, {
        context: 64,
        batch: 1,
        ...report,
        ...options,
      });
    window.ask = async ({ chat }) => {
      let text = "";
      const stream = await chat.completions.create({ messages: [{ role: "user", content: "" }], stream: true });
      for await (const chunk of stream) text += chunk.choices[0].delta.content;
      return text;
    };
    window.failure = (promise) =>
      promise.then(
        () => "no error",
        (error) => `${error.name} ${error.code}: ${error.message}`,
      );
  }, server.url);
  return tab;
}

beforeEach(async () => {
  uncaught = [];
  [context, server] = await Promise.all([browser.newContext(), serve({ "/": models })]);
  page = await openTab();
});
afterEach(async () => {
  await Promise.all([context.close(), server.close()]);
  assert.deepEqual(uncaught, []);
});
after(() => Promise.all([browser.close(), site.close()]));

const cached = () => page.evaluate(() => window.gunnel.listCachedModels());
const notices = (tab = page) => tab.evaluate(() => window.notices.filter((kind) => kind !== "software-adapter"));

for (const worker of [false, true])
  test(`${worker ? "a worker" : "a page"} streams, aborts, and loads from the cache with the server off`, async () => {
    const result = await page.evaluate(async (worker) => {
      const engine = await window.load("/scripted/", { worker });
      const controller = new AbortController();
      let counted = "";
      const count = async () => {
        for await (const { choices } of await engine.completions.create({ prompt: "0", stream: true }, controller))
          if ((counted += choices[0].text) === "123") controller.abort();
      };
      const aborted = await window.failure(count());
      const refused = await window.failure(engine.completions.create({ prompt: "0", best_of: 2 }));
      const text = await window.ask(engine);
      await engine.dispose();
      return { aborted, counted, refused, text, warned: window.notices, software: engine.adapter.software };
    }, worker);
    assert.deepEqual([result.counted, result.text, result.software], ["123", REPLY, true]);
    assert.deepEqual(result.warned, ["software-adapter"]);
    assert.match(result.aborted, /^AbortError/);
    assert.match(result.refused, /^GunnelError unsupported: .*"best_of"/);

    await server.close();
    page = await openTab();
    assert.equal(
      await page.evaluate(async (worker) => window.ask(await window.load("/scripted/", { worker })), worker),
      REPLY,
    );
    assert.deepEqual(await page.evaluate(() => [...window.phases]), ["open", "read", "compile", "ready"]);
    const [{ source, complete }] = await cached();
    assert.deepEqual([source, complete], [`${server.url}/scripted/`, true]);
    await page.evaluate((source) => window.gunnel.deleteCachedModel(source), source);
    assert.deepEqual(await cached(), []);
  });

test("a worker's replies and tool calls are valid for their schemas, though its model writes at random", async () => {
  const schemas = SCHEMAS.filter((_, at) => at % 4 === 0);
  const { values, calls } = await page.evaluate(
    async ({ schemas, tools }) => {
      const engine = await window.load("/caller/", { worker: true, context: 512 });
      const ask = async (request) =>
        (await engine.chat.completions.create({ messages: [{ role: "user", content: "" }], top_k: 0, ...request }))
          .choices[0];
      const values = [];
      for (const [seed, schema] of schemas.entries())
        values.push(await ask({ seed, response_format: { type: "json_schema", json_schema: { schema } } }));
      // Token 261 is <tool_call>.
      return { values, calls: await ask({ seed: 1, tools, logit_bias: { 261: 50 }, parallel_tool_calls: false }) };
    },
    { schemas, tools: TOOLS },
  );
  const { content, tool_calls } = calls.message;
  const called = TOOLS.find((tool) => tool.function.name === tool_calls[0].function.name);
  assert.deepEqual([content, tool_calls.length, calls.finish_reason], [null, 1, "tool_calls"]);
  assert.ok(values.every((choice) => choice.finish_reason === "stop"));
  assertValid([
    ...values.map((choice, at) => [choice.message.content, schemas[at]]),
    [tool_calls[0].function.arguments, called.function.parameters],
  ]);
});

test("a worker gives native gunnel's embeddings", async () => {
  const input = ["a boat", "the ship sails"];
  const { data } = await page.evaluate(
    async (input) => (await window.load("/bert.gguf", { worker: true, context: 48 })).embeddings.create({ input }),
    input,
  );
  assertLogitsMatch(
    data.flatMap(({ embedding }) => embedding),
    nativeVectors(join(models, "bert.gguf"), input),
  );
});

test("a cut download fails, resumes at the next load, and gives native gunnel's logits", async () => {
  server.cutAt = 9 * MIB;
  assert.match(
    await page.evaluate(() => window.failure(window.load("/random.gguf"))),
    /GunnelError io: .*load again to resume/,
  );
  assert.deepEqual(await cached(), [
    { source: `${server.url}/random.gguf`, bytes: 8 * MIB, totalBytes: size, complete: false },
  ]);
  Object.assign(server, { cutAt: Infinity, sent: 0 });
  const logits = await page.evaluate(async (tokens) => (await window.load("/random.gguf")).logits(tokens), TOKENS);
  assertLogitsMatch(logits, expected);
  assert.equal(server.sent, size - 8 * MIB);
  assert.equal((await cached())[0].complete, true);
});

test("a load that hangs can be aborted, and leaves the model to the next", async () => {
  const asked = new Promise((resolve) => (server.intercept = ({ url }) => url.endsWith(".safetensors") && !resolve()));
  const aborted = page.evaluate(() => {
    window.controller = new AbortController();
    return window.failure(window.load("/scripted/", { worker: true, signal: window.controller.signal }));
  });
  await asked;
  await page.evaluate(() => window.controller.abort());
  assert.match(await aborted, /^AbortError/);
  server.intercept = undefined;
  assert.equal(await page.evaluate(async () => window.ask(await window.load("/scripted/"))), REPLY);
});

test("with storage full the model still loads, and nothing of it is kept", async () => {
  const session = await context.newCDPSession(page);
  await session.send("Storage.overrideQuotaForOrigin", { origin: site.url, quotaSize: MIB / 2 });
  assert.equal(await page.evaluate(async () => window.ask(await window.load("/scripted/"))), REPLY);
  assert.deepEqual([await notices(), await cached()], [["not-cached"], []]);
});

test("two tabs that load at once download once", async () => {
  const second = await openTab();
  const reply = (tab) => tab.evaluate(async () => window.ask(await window.load("/scripted/")));
  // The first tab's first answer is held back until the second tab is waiting.
  const held = new Promise((resolve) => (server.intercept = (_, response) => !resolve(response)));
  const first = reply(page);
  const response = await held;
  server.intercept = undefined;
  const later = reply(second);
  await second.waitForFunction(() => window.notices.includes("waiting"), null, { polling: 50 });
  response.writeHead(503).end();
  assert.deepEqual(await Promise.all([first, later]), [REPLY, REPLY]);
  assert.equal(server.sent, (await cached())[0].totalBytes);
});

test("a device lost during a reply or between two is reopened, with the model from the cache", async () => {
  await page.evaluate(async () => {
    const { requestDevice } = GPUAdapter.prototype;
    GPUAdapter.prototype.requestDevice = async function (descriptor) {
      return (window.device = await requestDevice.call(this, descriptor));
    };
    window.engine = await window.load("/scripted/");
  });
  await server.close();
  const texts = await page.evaluate(async () => {
    let counted = "";
    for await (const { choices } of await window.engine.completions.create({
      prompt: "0",
      max_tokens: 9,
      stream: true,
    }))
      if ((counted += choices[0].text) === "123") window.device.destroy();
    window.device.destroy();
    return [counted, await window.ask(window.engine)];
  });
  assert.deepEqual(texts, ["123456789", REPLY]);
  assert.deepEqual(await notices(), ["device-lost", "recovered", "device-lost", "recovered"]);
});

test("a picked folder loads, and a missing shard is named", async () => {
  await page.evaluate(
    () => (document.body.innerHTML = "<input id=folder type=file webkitdirectory><input id=one type=file>"),
  );
  await page.setInputFiles("#folder", join(models, "scripted"));
  await page.setInputFiles("#one", join(models, "sharded-00001-of-00002.gguf"));
  const [name, text, failure] = await page.evaluate(async () => {
    const engine = await window.load([...window.folder.files].reverse(), { worker: true });
    return [engine.model.name, await window.ask(engine), await window.failure(window.load(window.one.files[0]))];
  });
  assert.deepEqual([name, text], ["scripted", REPLY]);
  assert.match(failure, /sharded-00002-of-00002\.gguf/);
});

test("without WebGPU the error says what to do in that browser", async () => {
  const failures = await page.evaluate(async () => {
    Object.defineProperty(navigator, "gpu", { value: undefined });
    const chromium = await window.failure(window.load("/scripted/"));
    Object.defineProperty(navigator, "userAgent", { value: "Mozilla/5.0 (X11; Linux) Gecko/20100101 Firefox/140.0" });
    return [chromium, await window.failure(window.gunnel.describeAdapter())];
  });
  assert.match(failures[0], /no-webgpu: .*chrome:\/\//);
  assert.match(failures[1], /no-webgpu: .*dom\.webgpu\.enabled/);
});
