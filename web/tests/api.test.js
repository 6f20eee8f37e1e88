// Requests and replies, in Node. The same code serves a page and a worker.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { after, before, test } from "node:test";
import { load } from "../dist/node.js";
import { makeModels, REPLY } from "./harness.js";
import {
  ACROSS_KERNELS,
  assertLogitsMatch,
  difference,
  nativeLines,
  nativeLogits,
  nativeVectors,
  TOKENS,
} from "./logits.js";

const models = makeModels();
const scripted = join(models, "scripted");
const messages = [{ role: "user", content: "Hello" }];
const notices = [];
let engine;

before(async () => (engine = await load(scripted, { context: 64, onNotice: (notice) => notices.push(notice.kind) })));
after(() => engine.dispose());

const chat = (request, options) => engine.chat.completions.create({ messages, ...request }, options);
const complete = (request, options) => engine.completions.create({ prompt: "0", ...request }, options);
const idOf = async (text) => (await engine.tokenize(text))[0];

async function collect(stream) {
  const chunks = [];
  for await (const chunk of await stream) chunks.push(chunk);
  return chunks;
}

test("the engine describes its model, and warns of a software adapter", () => {
  const { name, architecture, context, vocabulary, hasChatTemplate, sampling } = engine.model;
  assert.deepEqual([name, architecture, context, vocabulary, hasChatTemplate], ["scripted", "llama", 64, 261, true]);
  assert.equal(sampling.temperature, 0.7);
  assert.deepEqual(notices, engine.adapter.software ? ["software-adapter"] : []);
});

test("a whole reply has OpenAI's shape, and a second one reuses the prompt", async () => {
  await chat({ cache_prompt: false });
  const first = await chat({});
  assert.equal(first.object, "chat.completion");
  assert.deepEqual(first.choices, [
    { index: 0, message: { role: "assistant", content: REPLY }, logprobs: null, finish_reason: "stop" },
  ]);
  const { prompt_tokens, completion_tokens, total_tokens, prompt_tokens_details } = first.usage;
  assert.deepEqual([completion_tokens, total_tokens, prompt_tokens_details.cached_tokens], [11, prompt_tokens + 11, 0]);
  const second = await chat({ messages: [{ role: "user", content: [{ type: "text", text: "Hello" }] }] });
  assert.equal(second.usage.prompt_tokens_details.cached_tokens, prompt_tokens - 1);
  assert.notEqual(second.id, first.id);
});

test("a stream opens with the role, has whole characters, and ends with the reason and the usage", async () => {
  const chunks = await collect(chat({ stream: true, stream_options: { include_usage: true } }));
  const last = chunks.pop();
  assert.deepEqual([last.choices, last.usage.completion_tokens], [[], 11]);
  const choices = chunks.map((chunk) => chunk.choices[0]);
  assert.deepEqual(
    choices.map((choice) => choice.delta.content),
    ["", ...REPLY, ""],
  );
  assert.deepEqual(choices.map((choice) => choice.delta.role).filter(Boolean), ["assistant"]);
  assert.deepEqual(
    choices.slice(-2).map((choice) => choice.finish_reason),
    [null, "stop"],
  );
  assert.ok(chunks.every((chunk) => chunk.id === last.id && chunk.object === "chat.completion.chunk"));
});

test("a reply ends at a stop string, at max_tokens, or with the context", async () => {
  const ending = async (request) => {
    const { text, finish_reason } = (await complete(request)).choices[0];
    return [text, finish_reason];
  };
  assert.deepEqual(await ending({ stop: ["", "34x", "567"] }), ["1234", "stop"]);
  assert.deepEqual(await ending({ stop: "345", max_tokens: 4 }), ["1234", "length"]);
  assert.deepEqual(await ending({ prompt: await engine.tokenize("7"), max_completion_tokens: 2 }), ["89", "length"]);
  assert.deepEqual(await ending({ prompt: "0".repeat(61) }), ["123", "length"]);
  await assert.rejects(complete({ prompt: "0".repeat(70) }), { code: "limit", message: /70 tokens.*holds 64/ });
});

test("a seed repeats a reply, and without one replies differ", async () => {
  const text = async (seed) =>
    (await complete({ prompt: "~", max_tokens: 12, top_k: 0, top_p: 1, ignore_eos: true, seed })).choices[0].text;
  assert.equal(await text(5), await text(5));
  assert.notEqual(await text(5), await text(6));
  assert.notEqual(await text(null), await text(null));
});

test("each prompt of a list gets n replies, whole or streamed, and each reply its own seed", async () => {
  const request = { prompt: ["0", await engine.tokenize("56")], n: 2, max_tokens: 2 };
  const { choices, usage } = await complete(request);
  assert.deepEqual(
    choices.map(({ index, text }) => `${index}:${text}`),
    ["0:12", "1:12", "2:78", "3:78"],
  );
  assert.deepEqual([usage.prompt_tokens, usage.completion_tokens], [3, 8]);
  const streamed = ["", "", "", ""];
  for (const { choices } of await collect(complete({ ...request, stream: true })))
    streamed[choices[0].index] += choices[0].text + (choices[0].finish_reason ?? "");
  assert.deepEqual(streamed, ["12length", "12length", "78length", "78length"]);
  const random = await complete({ prompt: "~", n: 3, max_tokens: 6, top_k: 0, ignore_eos: true, seed: 1 });
  assert.equal(new Set(random.choices.map(({ text }) => text)).size, 3);
});

test("biases and penalties steer the reply", async () => {
  // After "~" and "b" all logits are equal, so these alone decide.
  const b = await idOf("b");
  const steered = { prompt: "~", max_tokens: 5, temperature: 0, logit_bias: { [b]: 6, [await idOf("~")]: 7.5 } };
  const text = async (request) => (await complete({ ...steered, ...request })).choices[0].text;
  assert.equal(await text(), "~~~~~");
  assert.equal(await text({ presence_penalty: 2 }), "~b~~~");
  assert.equal(await text({ frequency_penalty: 1 }), "~~b~b");
  const banned = { [await idOf("1")]: -100, [b]: 75 };
  assert.equal(await text({ prompt: "0", max_tokens: 1, logit_bias: banned }), "b");
});

test("logprobs are the log-softmax of the logits, in both shapes", async (t) => {
  const model = await load(join(models, "random.gguf"), { context: 64, batch: 1, onNotice() {} });
  t.after(() => model.dispose());
  const prompt = [300, 301];
  const request = { prompt, max_tokens: 3, logprobs: 2, logit_bias: { 400: 100 } };
  const { logprobs } = (await model.completions.create(request)).choices[0];
  assert.deepEqual([logprobs.tokens, logprobs.text_offset], [Array(3).fill(" t140"), [0, 5, 10]]);
  const { vocabulary } = model.model;
  const logits = await model.logits([...prompt, 400, 400]);
  logprobs.token_logprobs.forEach((logprob, at) => {
    const row = logits.subarray((at + 1) * vocabulary, (at + 2) * vocabulary);
    const logSum = Math.log(row.reduce((sum, logit) => sum + Math.exp(logit), 0));
    const expected = [row[400], ...row.toSorted().slice(-2).reverse(), row[400]];
    const given = [logprob, ...Object.values(logprobs.top_logprobs[at])];
    expected.forEach((logit, rank) => assert.ok(Math.abs(logit - logSum - given[rank]) < 1e-4));
  });

  const { content } = (await chat({ logprobs: true, top_logprobs: 2 })).choices[0].logprobs;
  assert.equal(Buffer.from(content.flatMap(({ bytes }) => bytes)).toString(), REPLY);
  assert.ok(content.every(({ token, top_logprobs: top }) => top.length === 2 && top[0].token === token));
  const chunks = await collect(chat({ logprobs: true, top_logprobs: 2, stream: true }));
  assert.deepEqual(
    chunks.flatMap(({ choices }) => choices[0].logprobs?.content ?? []),
    content,
  );
});

test("what would change the result is refused by name, and its neutral value is accepted", async () => {
  const refused = {
    best_of: 2,
    echo: true,
    modalities: ["audio"],
    mirostat: 2,
  };
  for (const [name, value] of Object.entries(refused))
    await assert.rejects(chat({ [name]: value, stream: true }), {
      code: "unsupported",
      message: new RegExp(`"${name}"`),
    });
  const invalid = {
    ...{ temperature: NaN, top_p: 2, top_k: 1.5, max_tokens: 0, seed: "1", stop: [1], stream: 1, n: 0 },
    ...{ presence_penalty: 3, logit_bias: { 261: 1 }, top_logprobs: 1, tool_choice: "required", response_format: 1 },
  };
  for (const [name, value] of Object.entries(invalid))
    await assert.rejects(chat({ [name]: value }), { code: "argument", message: new RegExp(`"${name}"`) });
  const image = [{ role: "user", content: [{ type: "image_url", image_url: { url: "data:," } }] }];
  await assert.rejects(chat({ messages: image }), { code: "unsupported", message: /messages\[0\]\.content/ });
  const neutral = { model: "any", best_of: 1, seed: -1, top_k: -1, tools: [], user: "u", audio: null };
  assert.equal((await chat(neutral)).choices[0].message.content, REPLY);
  const cut = [{ role: "user", content: "\ud83d" }];
  for (const num_ctx of [1, 2])
    assert.equal((await chat({ num_ctx, messages: cut })).choices[0].message.content, REPLY);
  assert.equal(notices.filter((kind) => kind === "engine").length, 1);
});

test("requests with values of any type get a reply or a clear error", async () => {
  const names = [
    "messages",
    "prompt",
    "stop",
    "seed",
    "top_k",
    "top_p",
    "stream_options",
    "tools",
    "tool_choice",
    "response_format",
    "logit_bias",
    "logprobs",
    "chat_template_kwargs",
  ];
  const leaves = [null, true, -1, 0, 3, 1e300, 2 ** 53, "", "\0", "\ud800", "user"];
  let state = 1;
  const pick = (list) => list[(state = (state * 48271) % 2147483647) % list.length];
  const value = () =>
    pick([() => pick(leaves), () => pick(leaves), () => [value()], () => ({ role: "user", content: value() })])();
  const outcomes = new Set();
  for (let round = 0; round < Number(process.env.GUNNEL_FUZZ_ROUNDS ?? 300); round++) {
    const reply = pick([chat, complete])({ max_tokens: 1, [pick(names)]: value() });
    outcomes.add(
      await reply.then(
        () => "reply",
        (error) => error.code ?? error,
      ),
    );
  }
  assert.deepEqual([...outcomes].sort(), ["argument", "limit", "reply", "unsupported"]);
});

test("text stays text through the tokenizer", async () => {
  const text = "\ufeffthe <|end|> é😀\0!";
  const tokens = await engine.tokenize(text);
  assert.ok(!tokens.includes(1));
  assert.equal(await engine.detokenize(tokens), text);
  await assert.rejects(engine.detokenize([261]), { code: "argument", message: /261/ });
  await assert.rejects(engine.logits([1.5]), { code: "argument" });
});

test("calls take turns, and one that is aborted, left or never read holds up no other", async () => {
  const [running, waiting] = [new AbortController(), new AbortController()];
  const stream = await complete({ stream: true }, { signal: running.signal });
  const queued = chat({}, { signal: waiting.signal });
  waiting.abort(new Error("no longer wanted"));
  await assert.rejects(queued, /no longer wanted/);
  running.abort();
  await assert.rejects(collect(stream), { name: "AbortError" });

  for await (const chunk of await complete({ stream: true })) if (chunk.choices[0].text === "2") break;
  const reused = (await complete({ prompt: "0123456789012345", max_tokens: 1 })).usage.prompt_tokens_details;
  assert.ok(reused.cached_tokens < 10, "the reply went on after its loop was left");

  await complete({ stream: true, max_tokens: 3 });
  const [a, b] = await Promise.all([chat(), complete({ max_tokens: 3 })]);
  assert.deepEqual([a.choices[0].message.content, b.choices[0].text], [REPLY, "123"]);
});

test("bench gives the median of its samples", async () => {
  const { prefill, decode, samples } = await engine.bench({ promptTokens: 8, replyTokens: 2 });
  const middle = (rates) => rates.toSorted((a, b) => a - b)[1];
  assert.deepEqual([prefill, decode], [middle(samples.prefill), middle(samples.decode)]);
  assert.ok(prefill > 0 && decode > 0);
  await assert.rejects(engine.bench(), { code: "limit" });
});

test("load names a wrong argument", async () => {
  const refuses = (source, options, message) =>
    assert.rejects(load(source, { onNotice() {}, ...options }), { name: "GunnelError", message });
  await refuses([], {}, /takes a URL/);
  await refuses("hf:nothing", { cache: false }, /hf:owner\/name/);
  await refuses(join(scripted, "absent.gguf"), {}, /no such file/);
  await refuses(scripted, { contextLength: 5 }, /"contextLength"/);
  await refuses(scripted, { context: -1 }, /context is -1/);
  await refuses(scripted, { quant: "q9" }, /q8_0 or q4_0/);
  await refuses(scripted, { limits: "speed=11" }, /unknown limit/);
  await refuses(scripted, { worker: true }, /Web Workers/);
});

test("a decoder needs a pooling for embeddings, and still writes afterwards", async () => {
  const input = ["ab", "cde"];
  await assert.rejects(engine.embeddings.create({ input }), /set the pooling/);
  const list = await engine.embeddings.create({ input, pooling: "last" });
  assertLogitsMatch(vectorsOf(list), nativeVectors(scripted, input, "--pooling", "last"));
  assert.equal((await chat()).choices[0].message.content, REPLY);
});

test("dispose stops a reply, and later calls say so", async () => {
  const stream = await complete({ stream: true });
  await engine.dispose();
  await assert.rejects(collect(stream), /disposed/);
  await assert.rejects(engine.tokenize("a"), /disposed/);
});

test("reasoning is apart from the answer in a chat, whole or streamed, and stays in a completion's text", async (t) => {
  const thinker = await load(join(models, "thinker"), { context: 64, onNotice() {} });
  t.after(() => thinker.dispose());
  const { choices } = await thinker.chat.completions.create({ messages, reasoning_effort: "high", stop: "h" });
  assert.deepEqual(choices[0].message, { role: "assistant", content: "OK", reasoning_content: "Why" });
  const chunks = await collect(thinker.chat.completions.create({ messages, stream: true }));
  const streamed = (key) => chunks.map((chunk) => chunk.choices[0].delta[key]).filter(Boolean);
  assert.deepEqual([streamed("reasoning_content"), streamed("content")], [[..."Why"], [..."OK"]]);
  assert.equal((await thinker.completions.create({ prompt: "\n" })).choices[0].text, "<think>Why</think>OK");
});

const vectorsOf = ({ data }) => data.flatMap(({ embedding }) => embedding);

test("a folder's own pooling and length are read, from a path and from picked files", async () => {
  const folder = join(models, "thinker");
  const picked = readdirSync(folder, { recursive: true })
    .filter((path) => path.includes("."))
    .map((path) =>
      Object.assign(new File([readFileSync(join(folder, path))], basename(path)), {
        webkitRelativePath: `thinker/${path}`,
      }),
    );
  const input = "abcdefghijk";
  const expected = nativeVectors(folder, [input.slice(0, 8)]);
  for (const source of [folder, picked]) {
    const pooled = await load(source, { context: 64, onNotice() {} });
    await assert.rejects(pooled.embeddings.create({ input }), { code: "limit", message: /holds 8;/ });
    const list = await pooled.embeddings.create({ input, truncate: true }).finally(pooled.dispose);
    assertLogitsMatch(vectorsOf(list), expected);
  }
});

test("an encoder gives native gunnel's embeddings, in OpenAI's shape, over several steps", async (t) => {
  const path = join(models, "bert.gguf");
  const bert = await load(path, { onNotice() {} });
  t.after(() => bert.dispose());
  const embed = (request, options) => bert.embeddings.create(request, options);
  const input = Array.from({ length: 30 }, (_, at) => "the quick brown fox jumps over a lazy dog".slice(at));
  const list = await embed({ input });
  assertLogitsMatch(vectorsOf(list), nativeVectors(path, input), bert.adapter.software ? 1e-3 : ACROSS_KERNELS);
  assert.deepEqual([list.object, list.data[29].object, list.data[29].index], ["list", "embedding", 29]);

  // These take all of Unicode's tables, which the module unpacks as it starts.
  assert.deepEqual(await bert.tokenize("ÉṨ\u3000Ǖ\u212b"), await bert.tokenize("es ua"));

  const ids = await bert.tokenize(input[0]);
  const { data, usage } = await embed({ input: ids, encoding_format: "base64", dimensions: 64 });
  const decoded = new Float32Array(Uint8Array.from(Buffer.from(data[0].embedding, "base64")).buffer);
  assertLogitsMatch(decoded, list.data[0].embedding, ACROSS_KERNELS);
  assert.deepEqual(usage, { prompt_tokens: ids.length, total_tokens: ids.length });

  await assert.rejects(embed({ input: "a ".repeat(60) }), { code: "limit", message: /truncate: true/ });
  assert.equal((await embed({ input: "a ".repeat(60), truncate: true })).usage.total_tokens, 48);
  for (const wrong of [
    {},
    { input: [] },
    { input: [[]] },
    { input: [1.5] },
    { input: [999] },
    { input, pooling: "max" },
  ])
    await assert.rejects(embed(wrong), { code: "argument" });
  await assert.rejects(embed({ input, dimensions: 8 }), { code: "unsupported" });
  await assert.rejects(bert.completions.create({ prompt: "a" }), /embeddings\.create/);
  await assert.rejects(bert.logits([1]), /embeddings\.create/);
  const controller = new AbortController();
  const aborted = embed({ input }, controller);
  setImmediate(() => controller.abort());
  await Promise.allSettled([aborted]);
  assertLogitsMatch(vectorsOf(await embed({ input })), vectorsOf(list));
});

test("a folder's own prompt comes before a query, and its vectors may be shortened", async (t) => {
  const folder = join(models, "thinker");
  const pooled = await load(folder, { context: 64, onNotice() {} });
  t.after(() => pooled.dispose());
  const dimensions = pooled.model.dimensions - 8;
  const list = await pooled.embeddings.create({ input: ["ab", "c"], input_type: "query", pooling: "mean", dimensions });
  assertLogitsMatch(
    vectorsOf(list),
    nativeVectors(folder, ["q:ab", "q:c"], "--pooling", "mean", "--dimensions", dimensions),
  );
  await assert.rejects(pooled.embeddings.create({ input: "a", input_type: "poem" }), /query, document/);
  await assert.rejects(pooled.rerank({ query: "a", documents: ["b"] }), /cross-encoder/);
});

test("a cross-encoder gives native gunnel's scores, in Cohere's shape", async (t) => {
  const path = join(models, "reranker.gguf");
  const reranker = await load(path, { onNotice() {} });
  t.after(() => reranker.dispose());
  const documents = ["the quick fox", "a", "lazy dogs jump"];
  await assert.rejects(reranker.rerank({ query: "fox", documents: ["a ".repeat(60)] }), /truncate: true/);
  await assert.rejects(reranker.embeddings.create({ input: "a" }), /rerank/);
  const { results } = await reranker.rerank({ query: "fox", documents, top_n: 2, return_documents: true });
  const expected = nativeLines(["rerank", path, "fox", "--json", "--top", "2"], documents);
  const scoresOf = (list) => list.map((result) => result.relevance_score);
  assertLogitsMatch(scoresOf(results), scoresOf(expected));
  assert.deepEqual(
    results.map(({ index, document }) => [index, document.text]),
    expected.map(({ index, text }) => [index, text]),
  );
});

test("an adapter gives native gunnel's logits, and one for another model is refused", async (t) => {
  const lora = join(models, "adapter");
  const adapted = await load(join(models, "random.gguf"), { lora, context: 16, onNotice() {} });
  t.after(() => adapted.dispose());
  const logits = await adapted.logits(TOKENS);
  assertLogitsMatch(
    logits,
    nativeLogits(models, "--lora", lora),
    adapted.adapter.software ? undefined : ACROSS_KERNELS,
  );
  assert.ok(difference(logits, nativeLogits(models)) > ACROSS_KERNELS);
  await assert.rejects(load(scripted, { lora, onNotice() {} }), /does not fit this model/);
});
