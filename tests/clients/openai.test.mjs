// OpenAI's Node client against a running server. tests/oracle/test_server_api.py starts both, and has the model.
import assert from "node:assert/strict";
import { test } from "node:test";
import OpenAI from "openai";

const client = new OpenAI({ maxRetries: 0 }); // from OPENAI_BASE_URL and OPENAI_API_KEY
const chat = { model: "any", messages: [{ role: "user", content: "Hello" }], temperature: 0 };
const REPLY = "Hi, café!";

test("models", async () => {
  const { data } = await client.models.list();
  assert.deepEqual(await client.models.retrieve(data[0].id), data[0]);
});

test("a chat, whole and streamed", async () => {
  const whole = await client.chat.completions.create(chat);
  const streamed = await client.chat.completions
    .stream({ ...chat, stream_options: { include_usage: true } })
    .finalChatCompletion();
  for (const { choices, usage } of [whole, streamed]) {
    assert.deepEqual([choices[0].message.content, choices[0].finish_reason], [REPLY, "stop"]);
    assert.equal(usage.total_tokens, whole.usage.prompt_tokens + whole.usage.completion_tokens);
  }
});

test("a completion's stream, left early", async () => {
  let text = "";
  for await (const chunk of await client.completions.create({
    model: "any",
    prompt: "0",
    temperature: 0,
    max_tokens: 8000,
    stream: true,
  })) {
    text += chunk.choices[0].text;
    if (text.length >= 5) break;
  }
  assert.equal(text, "12345");
});

test("the client's own tool loop, streamed", async () => {
  const calls = [];
  const weather = {
    name: "weather",
    description: "Tells the weather",
    parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
    parse: JSON.parse,
    function: (query) => calls.push(query) && "sunny",
  };
  const runner = client.chat.completions.runTools({
    ...chat,
    stream: true,
    tools: [{ type: "function", function: weather }],
  });
  assert.equal(await runner.finalContent(), "SUN");
  assert.deepEqual(calls, [{ city: "Tromsø" }]);
});

test("embeddings, in the client's default of base64", async () => {
  const request = { model: "any", input: ["one", "two"] };
  const packed = await client.embeddings.create(request);
  const plain = await client.embeddings.create({ ...request, encoding_format: "float" });
  assert.deepEqual(
    packed.data.map(({ embedding }) => [...embedding]),
    plain.data.map(({ embedding }) => embedding.map(Math.fround)),
  );
  assert.notDeepEqual(plain.data[0].embedding, plain.data[1].embedding);
});

test("errors have the client's own classes", async () => {
  await assert.rejects(client.chat.completions.create({ ...chat, temperature: -1 }), (error) => {
    return error instanceof OpenAI.BadRequestError && error.param === "temperature";
  });
  await assert.rejects(client.withOptions({ apiKey: "wrong" }).models.list(), OpenAI.AuthenticationError);
});
