// The parts of the page that need no browser.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { importSources, seeded } from "./sources.js";

const page = await importSources("backend", "chat", "local-models", "prompt", "rate", "reply", "sources", "transfer");

/** A token is a character, and the template adds `overhead` to each message. */
function countingModel(context, overhead) {
  const prompts = [];
  return {
    context,
    prompts,
    countTokens: async (text) => text.length,
    async *reply(messages) {
      const tokens = messages.reduce((sum, { content }) => sum + content.length + overhead, 0);
      if (tokens >= context)
        throw new page.PromptTooLong(`${tokens} tokens do not fit in ${context}`, "Edit the message.");
      prompts.push({ messages, tokens });
      yield { text: "answer", tokens: 6, tokensPerSecond: 1, finish: "stop" };
    },
  };
}

async function ask(model, history, content) {
  history.push({ role: "user", content });
  const reply = { role: "assistant", content: "" };
  const { signal } = new AbortController();
  await page.writeReply(reply, {
    current: async () => ({ model, title: "m" }),
    system: "be brief",
    history,
    sampling: {},
    signal,
    onPiece() {},
  });
  history.push(reply);
  return reply;
}

for (const overhead of [4, 60]) {
  test(`a long chat keeps its system prompt and newest turns, with ${overhead} template tokens a message`, async () => {
    const [model, history, random] = [countingModel(1000, overhead), [], seeded(overhead)];
    const starts = new Set();
    for (let turn = 0; turn < 200; turn++) {
      const reply = await ask(model, history, `${turn}`.padEnd(1 + random(60), "x"));
      assert.equal(reply.ending, "done");
      const { messages, tokens } = model.prompts.at(-1);
      const kept = history.slice(reply.forgotten ?? 0, -1).map(({ role, content }) => ({ role, content }));
      assert.deepEqual(messages, [{ role: "system", content: "be brief" }, ...kept]);
      assert.equal(kept[0].role, "user");
      if (overhead === 4) assert.ok(tokens <= 750 && (turn < 10 || tokens > 300), `${tokens} tokens`);
      starts.add(reply.forgotten);
    }
    if (overhead === 4) assert.ok(starts.size < 60, "the prompt's start must stay put, for the engine's cache");
  });
}

test("a message too long for the context fails alone, and the chat goes on", async () => {
  const [model, history] = [countingModel(100, 4), []];
  assert.match((await ask(model, history, "x".repeat(200))).error, /216 tokens.* 100\. Edit the message/);
  assert.equal((await ask(model, history, "short")).ending, "done");
});

test("a damaged chat is refused, or else is safe to walk", async () => {
  const [sample] = JSON.parse(await readFile(new URL("format-1.json", import.meta.url), "utf8")).gunnelChats;
  const junk = [undefined, null, -2, -1, 0, 1, 2, 1.5, 99, "", "1", [], {}, true];
  const random = seeded(1);
  const verdicts = new Set();
  for (let round = 0; round < Number(process.env.GUNNEL_FUZZ_ROUNDS ?? 5000); round++) {
    const chat = structuredClone(sample);
    const target = [chat, chat.messages, ...chat.messages][random(2 + chat.messages.length)];
    const keys = Object.keys(target);
    target[keys[random(keys.length)]] = junk[random(junk.length)];
    verdicts.add(page.isChat(chat));
    if (!page.isChat(chat)) continue;
    assert.ok(chat.messages.every(({ parent, content }, index) => parent < index && typeof content === "string"));
    assert.equal(page.thread(chat).at(-1)?.index ?? -1, chat.leaf);
  }
  assert.equal(verdicts.size, 2);
});

test("what people paste becomes a source", () => {
  const file = "https://huggingface.co/a/b/resolve/main/c.gguf";
  for (const [typed, source] of [
    [" a/b-1.5 ", "hf:a/b-1.5"],
    ["a/b:Q4_K_M", "hf:a/b:Q4_K_M"],
    ["hf:a/b", "hf:a/b"],
    ["hf.co/a/b:q8_0", "hf:a/b:q8_0"],
    ["https://huggingface.co/a/b/tree/main", "hf:a/b"],
    ["https://HuggingFace.co/a/b/?x=1", "hf:a/b"],
    ["https://huggingface.co/a/b/blob/main/c.gguf", file],
    [`${file}?download=true`, file],
    ["models/c.gguf", "http://page/chat/models/c.gguf"],
    ["../my modèle/#x", "http://page/my%20mod%C3%A8le/"],
    ["example.com/m/c.gguf", "https://example.com/m/c.gguf"],
    ["localhost:8000/c", "http://localhost:8000/c"],
    ["192.168.1.9/c", "http://192.168.1.9/c"],
    ["https://huggingface.co.example/a/b", "https://huggingface.co.example/a/b"],
  ]) {
    assert.equal(page.sourceOf(typed, "http://page/chat/"), source);
  }
  assert.equal(page.titleOf("https://host/x/m-Q4_0-00002-of-00003.gguf?y=/z"), "m-Q4_0");
  assert.equal(page.titleOf("https://host/my%20mod%C3%A8le/config.json"), "my modèle");
});

test("what cannot be a source is refused with the remedy", () => {
  const flaw = (typed) => page.flawOf(typed, "https://page/");
  for (const typed of ["llama3", "llama3:8b", " ", "http://", "ftp://host/m.gguf"])
    assert.match(flaw(typed), /owner\/name/);
  for (const typed of ["C:\\m.gguf", "~/m.gguf", "file:///m.gguf"]) assert.match(flaw(typed), /Choose files/);
  assert.match(flaw("http://host/m.gguf"), /Use https/);
  for (const typed of ["a/b", "m.gguf", "models/m/", "http://localhost:1/m.gguf"]) assert.equal(flaw(typed), undefined);
});

test("the one model among local files is found, in whichever folder", () => {
  const among = (...paths) =>
    page.modelAmong(
      paths.map((path) => ({ folder: path.replace(/\/?[^/]*$/, ""), file: { name: path.split("/").at(-1) } })),
    );
  const found = among("top/.DS_Store", "top/m/config.json", "top/m/model.safetensors", "top/m/onnx/old.gguf");
  assert.deepEqual([found.title, found.files.length], ["m", 2]);
  assert.equal(among("mmproj-F16.gguf", "100% #1.GGUF").title, "100% #1");
  assert.throws(() => among("top/a/a.gguf", "top/b/b.gguf"), /several models.*top\/a, top\/b/);
  assert.throws(() => among("model.safetensors"), /Choose the whole folder/);
  for (const paths of [[], ["top/sub/a.txt"], ["config.json"]]) assert.throws(() => among(...paths), /no \.gguf/);
});

test("an export too large for Import is split, and loses no chat", async () => {
  const records = Array.from({ length: 40 }, (_, id) => ({ id, text: "é".repeat(id) }));
  const files = page.exportedFiles(records, 500);
  assert.ok(files.length > 1 && files.every(({ size }) => size <= 500));
  const contents = await Promise.all(files.map((file) => new Response(file).json()));
  assert.deepEqual(
    contents.flatMap(({ gunnelChats }) => gunnelChats),
    records,
  );
});

test("an attached text cannot end its own quotation, and a picture is never an address to fetch", () => {
  const attachments = [{ kind: "text", name: "a.md", content: "````\nx\n" }];
  const message = { role: "user", content: "Why?", parent: -1, attachments };
  assert.equal(page.messageOf(message, true).content, "a.md:\n`````\n````\nx\n`````\n\nWhy?");
  const chat = { ...page.newChat(), messages: [message] };
  assert.ok(page.isChat(chat));
  attachments.push({ kind: "picture", name: "p", content: "http://host/p.png" });
  assert.ok(!page.isChat(chat));
});

test("a rate leaves out what a resumed download had, and follows the recent past", () => {
  const rate = new page.Rate(5);
  assert.equal(rate.add(1000, 0), undefined);
  assert.equal(rate.add(1010, 1), 10);
  for (let second = 2; second < 20; second++) rate.add(1010 + (second - 1) * 2, second);
  assert.equal(rate.add(1048, 20), 2);
});
