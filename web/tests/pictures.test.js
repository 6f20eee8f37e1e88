// Pictures in Node and in Chromium, and the module and the encoder that load only for them.
// The quick check of that whole way is the page's seeing.test.js.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { listCachedModels, load } from "../dist/node.js";
import { launchChromium, makeColourModels, ROOT, serve, servePackage, temporaryFolder } from "./harness.js";

const skip = !process.env.GUNNEL_FULL_TESTS && "slow on a software adapter; set GUNNEL_FULL_TESTS=1";
const place = skip || makeColourModels();
const RED = ["red.png", "turned.jpeg", "turned.png", "turned.webp", "cmyk.jpeg"];
const SMALL = { context: 128, batch: 1 };
const addressOf = (path) => `data:;base64,${readFileSync(path, "base64")}`;
process.env.XDG_CACHE_HOME = temporaryFolder();

/** The reply, or the error. It also runs in a page. */
async function ask(engine, url, words = "?", more = {}) {
  const picture = url ? [{ type: "image_url", image_url: { url, detail: "low" } }] : [];
  const messages = [{ role: "user", content: [...picture, { type: "text", text: words }] }];
  return engine.chat.completions.create({ messages, temperature: 0, ...more }).then(
    (reply) => reply.choices[0].message.content,
    (error) => `${error.code}: ${error.message}`,
  );
}

test("in Node, an mmproj is found on the Hub, fetched for the first picture, and cached", { skip }, async (t) => {
  const server = await serve({ "/acme/colours/resolve/abc/": join(place, "gguf") });
  const siblings = readdirSync(join(place, "gguf")).map((rfilename) => ({ rfilename }));
  let isDown = true;
  server.intercept = ({ url }, response) => {
    if (url.startsWith("/api/")) return response.end(JSON.stringify({ sha: "abc", siblings }));
    return isDown && url.includes("mmproj") && response.writeHead(403).end();
  };
  t.after(() => server.close());
  const options = { ...SMALL, hub: { endpoint: server.url }, onNotice() {} };
  const engine = await load("hf:acme/colours", options);
  t.after(() => engine.dispose());
  assert.deepEqual([engine.model.vision, await ask(engine)], [true, "nothing"]);
  assert.ok(!server.requests.some(({ path }) => path.includes("mmproj")));

  const blue = addressOf(join(place, "blue.png"));
  assert.match(await ask(engine, blue), /^io: .*mmproj.*403/);
  isDown = false;
  assert.equal(await ask(engine, blue), "blue");
  for (const name of RED) assert.equal(await ask(engine, addressOf(join(place, name))), "red", name);
  assert.match(await ask(engine, addressOf(join(place, "damaged.png"))), /^argument: .*PNG picture is damaged/);
  assert.match(await ask(engine, `${server.url}/red.png`), /^argument: .*fetches no address/);
  assert.equal((await listCachedModels())[0].complete, true);

  await t.test("and the next load needs no network for it", async () => {
    server.requests.length = 0;
    const again = await load("hf:acme/colours", options);
    t.after(() => again.dispose());
    assert.deepEqual([await ask(again, blue), server.requests], ["blue", []]);
  });
});

async function openPage(t, folder) {
  const [browser, site, server] = await Promise.all([launchChromium(), servePackage(), serve({ "/": folder })]);
  t.after(() => Promise.all([browser.close(), site.close(), server.close()]));
  const page = await browser.newPage();
  await page.goto(site.url);
  await page.evaluate(`void (window.ask = ${ask})`);
  return {
    load: (name, options) =>
      page.evaluate(
        async ([url, options]) => (window.engine = await window.gunnel.load(url, options)).model.vision,
        [`${server.url}/${name}`, options],
      ),
    ask: (...given) => page.evaluate((given) => window.ask(window.engine, ...given), given),
    fetched: () => site.requests.map(({ path }) => path).filter((path) => /wasm|sight/.test(path)),
  };
}

test("in a worker in Chromium, only a model that is to see loads the full module", { skip }, async (t) => {
  const tab = await openPage(t, place);
  const blue = addressOf(join(place, "blue.png"));
  assert.equal(await tab.load("gguf/colours-F32.gguf", SMALL), false);
  assert.match(await tab.ask(blue), /^unsupported: messages\[0\]\.content\[0\]: .*takes no pictures/);
  assert.deepEqual(tab.fetched(), ["/gunnel/gunnel.wasm"]);

  assert.equal(await tab.load("colours/", { ...SMALL, worker: true }), true);
  assert.equal(await tab.ask(blue), "blue");
  for (const name of RED) assert.equal(await tab.ask(addressOf(join(place, name))), "red", name);
  assert.match(await tab.ask(addressOf(join(place, "damaged.png"))), /^argument: .*PNG picture is damaged/);
  assert.ok(tab.fetched().includes("/gunnel/gunnel-full.wasm"));
});

test("in Chromium, SmolVLM-256M-Instruct gives transformers' greedy text", { skip }, async (t) => {
  const picture = join(temporaryFolder(), "picture.png");
  const reference = execFileSync("python", [join(ROOT, "web/tests/smolvlm.py"), picture], { encoding: "utf8" });
  const { folder, question, tokens, text } = JSON.parse(reference);
  const tab = await openPage(t, folder);
  await tab.load("", { context: 128, cache: false });
  t.diagnostic(text);
  assert.equal(await tab.ask(addressOf(picture), question, { max_tokens: tokens }), text);
});
