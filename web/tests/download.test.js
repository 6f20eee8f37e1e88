// Servers as they really behave, and the Hub, from Node. The same code runs in a browser, over OPFS.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, statSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, test } from "node:test";
import { gzipSync } from "node:zlib";
import { deleteCachedModel, listCachedModels, load } from "../dist/node.js";
import { DIST, makeModels, REPLY, serve, temporaryFolder } from "./harness.js";
import { assertLogitsMatch, difference, nativeLogits, TOKENS } from "./logits.js";

const MIB = 1 << 20;
const models = makeModels();
const expected = nativeLogits(models);
const size = statSync(join(models, "random.gguf")).size;
const caches = temporaryFolder();
let server;

beforeEach(async (t) => {
  process.env.XDG_CACHE_HOME = join(caches, t.name.replace(/\W/g, ""));
  server = await serve({
    "/": models,
    "/owner/gguf/resolve/c0ffee/": models,
    "/owner/folder/resolve/c0ffee/": join(models, "scripted"),
  });
});
afterEach(() => server.close());

async function using(source, options, use) {
  const engine = await load(source.replace(/^\//, `${server.url}/`), {
    batch: 1,
    context: 64,
    onNotice() {},
    ...options,
  });
  return use(engine).finally(() => engine.dispose());
}

const logits = (source, options) => using(source, options, (engine) => engine.logits(TOKENS));
const reply = (source, options) =>
  using(source, options, async ({ chat }) => {
    const { choices } = await chat.completions.create({ messages: [{ role: "user", content: "" }] });
    return choices[0].message.content;
  });

test("a file comes in one response, and progress rises to its end", async () => {
  const seen = [];
  assertLogitsMatch(await logits("/random.gguf", { cache: false, onProgress: (step) => seen.push(step) }), expected);
  assert.equal(server.requests.length, 1);
  assert.deepEqual([...new Set(seen.map((step) => step.phase))], ["open", "download", "compile", "ready"]);
  assert.ok(seen.every((step, at) => step.loaded >= (seen[at - 1]?.loaded ?? 0)));
  assert.equal(seen.at(-3).loaded, seen.at(-1).total);
  assert.deepEqual(await listCachedModels(), []);
});

test("a connection that breaks is resumed, even from a server without ranges", async () => {
  server.ranges = false;
  server.intercept = () => void (server.cutAt = server.requests.length === 1 ? 5 * MIB : Infinity);
  assertLogitsMatch(await logits("/random.gguf"), expected);
  assert.equal(server.requests.length, 2);
});

test("a server that answers with a page leaves the cached model whole", async () => {
  await logits("/random.gguf");
  server.intercept = (_, response) =>
    response.writeHead(200, { "Content-Type": "text/html", "Content-Length": 3 }).end("<p>");
  assertLogitsMatch(await logits("/random.gguf"), expected);
  server.intercept = undefined;
});

test("a damaged chunk is fetched again, and a file that has changed is fetched anew", async () => {
  const file = join(models, "changing.gguf");
  copyFileSync(join(models, "random.gguf"), file);
  await logits("/changing.gguf");
  const root = join(process.env.XDG_CACHE_HOME, "gunnel/node");
  truncateSync(
    join(
      root,
      readdirSync(root, { recursive: true }).find((name) => name.endsWith(".2")),
    ),
    100,
  );
  const entry = { source: `${server.url}/changing.gguf`, bytes: 8 * MIB, totalBytes: size, complete: false };
  assert.deepEqual(await listCachedModels(), [entry]);
  server.sent = 0;
  assertLogitsMatch(await logits("/changing.gguf"), expected);
  assert.equal(server.sent, size - 8 * MIB);

  copyFileSync(join(models, "other.gguf"), file);
  utimesSync(file, 1e9, 1e9);
  assert.ok(difference(await logits("/changing.gguf"), expected) > 0.5);
  await deleteCachedModel(entry.source);
  assert.deepEqual(await listCachedModels(), []);
});

test("a whole copy stays until the version that replaces it has loaded", async () => {
  const file = join(models, "replaced.gguf");
  const storedFiles = () => readdirSync(process.env.XDG_CACHE_HOME, { recursive: true }).length;
  copyFileSync(join(models, "random.gguf"), file);
  await logits("/replaced.gguf");
  const filesOfOne = storedFiles();

  writeFileSync(file, "just some words, and no model at all");
  await assert.rejects(logits("/replaced.gguf"), { code: "format" });
  copyFileSync(join(models, "other.gguf"), file);
  utimesSync(file, 1e9, 1e9);
  server.cutAt = 9 * MIB;
  const stop = new AbortController();
  const onProgress = ({ loaded }) => loaded > 4 * MIB && stop.abort();
  await assert.rejects(logits("/replaced.gguf", { signal: stop.signal, onProgress }), { name: "AbortError" });

  const notices = [];
  Object.assign(server, { cutAt: Infinity, sent: 0 });
  const onNotice = ({ kind }) => notices.push(kind);
  assertLogitsMatch(await logits("/replaced.gguf", { cache: "keep", onNotice }), expected);
  assert.ok(notices.includes("outdated") && server.sent === 0);

  assert.ok(difference(await logits("/replaced.gguf"), expected) > 0.5);
  assert.ok(server.sent <= size - 4 * MIB, "it must resume");
  assert.equal(storedFiles(), filesOfOne);
  assert.equal((await listCachedModels())[0].complete, true);
});

test("two versions of a file are never mixed", async () => {
  const file = join(models, "mixed.gguf");
  copyFileSync(join(models, "random.gguf"), file);
  server.cutAt = 5 * MIB;
  server.intercept = () => void (server.requests.length === 2 && utimesSync(file, 1e9, 1e9));
  await assert.rejects(logits("/mixed.gguf"), { code: "io", message: /has changed/ });
  assert.deepEqual(await listCachedModels(), []);
});

test("what is missing or no model is named, and not kept", async () => {
  writeFileSync(join(models, "text.gguf"), "just some words, and no model at all");
  copyFileSync(join(models, "sharded-00001-of-00002.gguf"), join(models, "half-00001-of-00002.gguf"));
  await assert.rejects(logits("/absent.gguf"), { code: "io", message: /absent\.gguf/ });
  await assert.rejects(logits("/text.gguf"), { code: "format", message: /text\.gguf/ });
  assert.deepEqual(await listCachedModels(), []);
  await assert.rejects(logits("/half-00001-of-00002.gguf"), { message: /half-00002-of-00002/ });
  copyFileSync(join(models, "sharded-00002-of-00002.gguf"), join(models, "half-00002-of-00002.gguf"));
  assertLogitsMatch(await logits("/half-00001-of-00002.gguf"), expected);
});

test("a folder loads from a server that compresses, and answers for missing files with its page", async () => {
  server.intercept = ({ url }, response) => {
    if (!statSync(join(models, url), { throwIfNoEntry: false })?.isFile())
      return response.writeHead(200, { "Content-Type": "text/html" }).end("<!doctype html>");
    return response.writeHead(200, { "Content-Encoding": "gzip" }).end(gzipSync(readFileSync(join(models, url))));
  };
  assert.equal(await reply("/scripted"), REPLY);
});

test("an hf: name picks a model as the command does, pins its commit, and then needs no network", async () => {
  const repositories = {
    gguf: ["README.md", "other.gguf", "random.gguf"],
    folder: readdirSync(join(models, "scripted")),
  };
  server.intercept = ({ url }, response) => {
    const files = repositories[/^\/api\/models\/owner\/(\w+)\/revision\/main$/.exec(url)?.[1]];
    return (
      files && response.end(JSON.stringify({ sha: "c0ffee", siblings: files.map((rfilename) => ({ rfilename })) }))
    );
  };
  const options = { hub: { endpoint: server.url, token: "for-the-hub" } };
  await assert.rejects(logits("hf:owner/absent", options), { code: "io", message: /no owner\/absent/ });
  await assert.rejects(logits("hf:owner/gguf:Q2_K", options), { code: "argument", message: /it has other, random/ });
  assertLogitsMatch(await logits("hf:owner/gguf:RANDOM", options), expected);
  assert.equal(await reply("hf:owner/folder", options), REPLY);
  assert.ok(server.requests.every(({ headers }) => headers.authorization === "Bearer for-the-hub"));

  server.requests.length = 0;
  assert.equal(await reply("hf:owner/folder", options), REPLY);
  assert.equal(server.requests.length, 0);
  await reply("/scripted/", { hub: { endpoint: `${server.url}/hub`, token: "for-the-hub" } });
  assert.ok(server.requests.every(({ headers }) => !headers.authorization));
});

test("a file that is added to a cached folder is fetched, and then needs no network", async () => {
  const promptTokens = () =>
    using("/scripted/", {}, async ({ chat }) => {
      const { usage } = await chat.completions.create({ messages: [{ role: "user", content: "" }], max_tokens: 1 });
      return usage.prompt_tokens;
    });
  await using("/scripted/", {}, async () => {});
  server.intercept = ({ url }, response) =>
    url.endsWith("/chat_template.jinja") && response.writeHead(200, { "Content-Length": 9 }).end("{{ 123 }}");
  server.sent = 0;
  assert.equal(await promptTokens(), 3);
  assert.equal(server.sent, 0);
  server.intercept = (request) => request.socket.destroy();
  assert.equal(await promptTokens(), 3);
  assert.ok((await listCachedModels())[0].complete);
});

test("an hf: model that was cached without its stated length gains it, and loads while it cannot", async () => {
  const folder = join(models, "thinker");
  const siblings = readdirSync(folder, { recursive: true }).map((rfilename) => ({ rfilename }));
  const hub = await serve({ "/owner/thinker/resolve/c0ffee/": folder });
  const notices = [];
  const tokensRead = async (withLength) => {
    hub.intercept = ({ url }, response) => {
      if (url.startsWith("/api/")) return response.end(JSON.stringify({ sha: "c0ffee", siblings }));
      return !withLength && url.includes("sentence_bert") && response.writeHead(404).end();
    };
    const options = { hub: { endpoint: hub.url }, onNotice: ({ message }) => notices.push(message) };
    const request = { input: "abcdefghijk", truncate: true };
    return (await using("hf:owner/thinker", options, ({ embeddings }) => embeddings.create(request))).usage
      .total_tokens;
  };
  const counts = [];
  try {
    for (const withLength of [false, false, true, false]) counts.push(await tokensRead(withLength));
  } finally {
    await hub.close();
  }
  assert.deepEqual(counts, [11, 11, 8, 8]);
  assert.match(notices.join(), /the cache lacks sentence_bert_config.json/);
});

test("a limit on the rate of requests is waited out, with a notice", async () => {
  const listing = JSON.stringify({ sha: "c0ffee", siblings: [{ rfilename: "random.gguf" }] });
  const limits = { 1: { RateLimit: '"pages";r=9;t=900, "api";r=0;t=1' }, 3: { "Retry-After": "1" } };
  server.intercept = ({ url }, response) => {
    const limit = limits[server.requests.length];
    return limit ? response.writeHead(429, limit).end() : url.startsWith("/api/") && response.end(listing);
  };
  const notices = [];
  const onNotice = ({ kind, message }) => kind === "rate-limited" && notices.push(message);
  const options = { hub: { endpoint: server.url }, cache: false, onNotice };
  await using("hf:owner/gguf", options, async () => {});
  assert.equal(notices.length, 2);
  for (const message of notices) assert.match(message, /waiting 1 s.*hub\.token.*HF_TOKEN/);

  server.intercept = (_, response) => response.writeHead(429, { RateLimit: '"api";r=0;t=9000' }).end();
  await assert.rejects(logits("hf:owner/gguf", options), { code: "io", message: /again in 9000 s.*hub\.token/ });
  server.intercept = (_, response) => response.writeHead(429, { RateLimit: '"api";r=0;t=500' }).end();
  const stop = new AbortController();
  const impatient = {
    ...options,
    signal: stop.signal,
    onNotice: ({ kind }) => kind === "rate-limited" && stop.abort(),
  };
  await assert.rejects(logits("hf:owner/gguf", impatient), { name: "AbortError" });
});

test("an uncaught error shows its message and a short trace", () => {
  const program = `await (await import(${JSON.stringify(join(DIST, "node.js"))})).load("absent.gguf")`;
  const { stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", program], { encoding: "utf8" });
  assert.match(stderr, /GunnelError.*absent\.gguf/);
  assert.ok(stderr.length < 2500, stderr);
});
