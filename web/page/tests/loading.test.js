// Getting a model, and keeping it through what can go wrong.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { PAGE, serveModel, servePage, sharedBrowser, Tab, until } from "./rig.js";
import { scriptedModel } from "./scripted-model.js";

// Runs in the engine's worker. Files, cache and buffers are real, but no kernel is compiled, and every reply is empty.
function withoutKernels() {
  GPUDevice.prototype.createShaderModule = GPUDevice.prototype.createComputePipeline = () => ({});
  GPUDevice.prototype.createComputePipelineAsync = async () => ({});
  GPUCommandEncoder.prototype.beginComputePass = () => new Proxy({}, { get: () => () => {} });
}

async function visit(t, script) {
  const site = await servePage();
  site.intercept = ({ url }, response) => {
    if (!url.endsWith("/worker.js")) return false;
    if (site.held) return site.held.push(response);
    const worker = readFileSync(join(PAGE, url.replace("/chat/", "")), "utf8");
    return response.writeHead(200, { "Content-Type": "text/javascript" }).end(`(${withoutKernels})();${worker}`);
  };
  const tab = await Tab.open(site.url, { prepare: ({ page }) => script && page.addInitScript(script) });
  t.after(() => tab.close().finally(site.close));
  return Object.assign(tab, { site });
}

/** Its weights fill several of the cache's chunks. With `stallAt`, they stop coming at that byte. */
async function serveLargeModel(t, name) {
  const model = await serveModel({ inner: 3072, name });
  t.after(model.close);
  const weights = model.files["model.safetensors"];
  model.intercept = (request, response) => {
    if (model.isDown) return request.socket.destroy();
    if (!model.stallAt || request.method !== "GET" || !request.url.endsWith(".safetensors")) return false;
    const start = Number(/\d+/.exec(request.headers.range));
    const range = `bytes ${start}-${weights.length - 1}/${weights.length}`;
    response.setHeader("Last-Modified", statSync(join(model.folder, "model.safetensors")).mtime.toUTCString());
    response.writeHead(206, { "Content-Length": weights.length - start, "Content-Range": range });
    response.write(weights.subarray(start, model.stallAt));
    model.stalled = response;
    return true;
  };
  return model;
}

const storedCards = (tab) => tab.page.locator("#stored-models .card").allInnerTexts();

async function isChatting(tab) {
  await tab.ask("Hello?");
  assert.equal(await tab.lastReply.locator(".ending").count(), 0);
}

test("downloads", async (t) => {
  const tab = await visit(t);
  const { hub } = await sharedBrowser();
  const files = scriptedModel();
  const title = "my modèle";
  const model = await serveLargeModel(t, title);

  await t.test("a suggestion asks the Hub, and nothing does before", async () => {
    await tab.sees("Chat with a model");
    assert.deepEqual(hub.requests, []);
    await tab.page.getByRole("button", { name: /^SmolLM2 135M/ }).click();
    await tab.sees("Hugging Face has no public model named HuggingFaceTB/SmolLM2-135M-Instruct");
  });

  await t.test("a model comes through the Hub's redirects, and shows its size", async () => {
    hub.repositories["owner/first"] = { files };
    await tab.startLoad("https://huggingface.co/owner/first");
    await tab.ready("first");
    assert.ok(hub.requests.some((url) => url.startsWith("cdn.hub.test/")));
    await tab.openModels();
    await tab.sees("1 MB · in use");
  });

  await t.test("each failure names its cause and a remedy, and the model stays", async () => {
    const untemplated = { ...files, "tokenizer_config.json": Buffer.from("{}") }; // as an embedding model is
    Object.assign(hub.repositories, {
      "o/gated": { files, gated: true },
      "o/down": { status: 503 },
      "o/plain": { files: untemplated },
    });
    for (const [typed, message, remedy] of [
      ["llama3", /neither a model's full name nor an address. Write owner\/name/],
      ["o/gated", /gated or private.*choose its files here/, "Open its page"],
      ["o/down", /Hugging Face is busy or out of order \(HTTP 503\)/, "Try again"],
      [`${model.url.replace("http://", "")}/absent/`, /has no model at that address/, "Models"],
      ["o/plain", /cannot chat.*embeddings.*Instruct/, "Models"],
    ]) {
      await tab.startLoad(typed);
      await tab.sees(message);
      if (remedy) await tab.button(remedy).waitFor();
    }
    await tab.ready("first");
  });

  await t.test("during a download the model still chats, and after a cancel it loads on the next visit", async () => {
    model.stallAt = 9e6;
    await tab.startLoad(model.source);
    await tab.sees(/\d+ MB of 13 MB.* left/);
    await isChatting(tab);
    await tab.configure({ Context: "200" });
    await tab.sees("These settings apply once the model is loaded again");
    await tab.press("Cancel");
    await tab.ready("first");

    const held = (tab.site.held = []);
    await tab.page.reload();
    await tab.sees("Opening first");
    await until(() => held.length);
    tab.site.held = undefined;
    await tab.page.reload();
    held[0].destroy(); // the browser's cache would make the next request for that file wait on it
    await tab.ready("first");
  });

  await t.test("the download is offered again, resumes, and carries on after the network drops", async () => {
    await tab.sees(/my modèle is partly downloaded: \d+ MB of 13 MB/);
    Object.assign(model, { stalled: undefined, sent: 0 });
    await tab.press("Resume");
    await until(() => model.stalled);
    model.isDown = true;
    model.stalled.destroy();
    await tab.sees("The connection was lost");
    Object.assign(model, { isDown: false, stallAt: undefined });
    await tab.ready(title);
    assert.ok(model.sent < 13e6 / 2, "it must resume");
  });

  await t.test("when its file changes on the server, the stored copy loads and the page asks", async () => {
    utimesSync(join(model.folder, "model.safetensors"), 1e9, 1e9);
    model.sent = 0;
    await tab.page.reload();
    await tab.ready(title);
    await tab.sees("has changed on its server");
    assert.equal(model.sent, 0);
    model.stallAt = 5e6;
    await tab.press("Download the new one");
    await tab.sees(`Downloading ${title}`);
    await tab.press("Cancel");
    await tab.ready(title);
    model.isDown = true;
    await tab.page.reload();
    await tab.ready(title);
  });

  await t.test(
    "a double click deletes no model, a confirmed one goes alone, and the focus stays in the list",
    async () => {
      await tab.openModels();
      const before = await until(
        () => storedCards(tab),
        (cards) => cards.length === 3,
      );
      await tab.button("Delete first").dblclick();
      await tab.press("Cancel");
      assert.deepEqual(await storedCards(tab), before);
      await tab.press("Delete first", "Delete");
      assert.deepEqual(
        await until(
          () => storedCards(tab),
          (cards) => cards.length < 3,
        ),
        before.filter((card) => !card.startsWith("first")),
      );
      assert.equal(await tab.page.locator("#stored-models :focus").count(), 1);
    },
  );

  await t.test("a model that is deleted during its download stops and goes", async (t) => {
    const other = Object.assign(await serveLargeModel(t, "other"), { stallAt: 5e6 });
    await tab.startLoad(other.source);
    await tab.sees("Downloading other");
    await tab.openModels();
    await tab.press("Delete other", "Delete");
    await tab.button("Delete other").waitFor({ state: "hidden" });
    await until(() => other.stalled.destroyed);
    await tab.press("Close");
    await tab.ready(title);
  });

  await t.test("a model that crashed the tab does not load itself again", async () => {
    await tab.page.evaluate(() => localStorage.setItem("gunnel.starting", "yes"));
    await tab.page.reload();
    await tab.sees(`The tab crashed while ${title} was loading`);
  });
});

test("a model that release 0.1.0 stored loads by itself, under its whole name on a phone", async (t) => {
  const tab = await visit(t);
  await tab.page.setViewportSize({ width: 360, height: 640 });
  const name = "Meta-Llama-3.1-8B-Instruct-abliterated-long-context Q4_K_M";
  const typed = `../gone/${name}/`;
  const source = new URL(typed, tab.page.url()).href;
  const digest = (text) => createHash("sha256").update(text).digest().readBigUInt64BE().toString(36);
  const stored = Object.entries(scriptedModel()).map(([name, bytes]) => ({ name, bytes, id: digest(name) }));
  const files = stored.map(({ name, bytes, id }) => ({ size: bytes.length, version: "1", name, id }));
  const manifest = { format: 1, source, place: { name, url: source, entry: null }, files, listed: true };
  const contents = [
    ["manifest.json", Buffer.from(JSON.stringify(manifest))],
    ...stored.map(({ id, bytes }) => [`${id}.0`, bytes]),
  ];
  await writeToPrivateFolder(tab, ["gunnel-models", digest(source)], contents);
  await tab.page.evaluate((typed) => localStorage.setItem("gunnel.model", typed), typed);
  await tab.page.reload();
  await tab.ready(name);
  await isChatting(tab);
  const overflows = (all) => all.filter((node) => node.scrollWidth > node.clientWidth).length;
  assert.equal(await tab.page.locator("html, #model-name").evaluateAll(overflows), 0);
});

function writeToPrivateFolder(tab, path, contents) {
  const write = async ([path, files]) => {
    let folder = await navigator.storage.getDirectory();
    for (const name of path) folder = await folder.getDirectoryHandle(name, { create: true });
    for (const [name, bytes] of files) {
      const stream = await (await folder.getFileHandle(name, { create: true })).createWritable();
      await stream.write(Uint8Array.fromBase64(bytes));
      await stream.close();
    }
  };
  return tab.page.evaluate(write, [path, contents.map(([name, bytes]) => [name, bytes.toString("base64")])]);
}

test("a folder with only a subfolder loads, and is opened again on the next visit", async (t) => {
  // No test can work the system's file dialog, so the handle is one of the page's private folders.
  const prepare = () =>
    (window.showDirectoryPicker = async () => (await navigator.storage.getDirectory()).getDirectoryHandle("outer"));
  const tab = await visit(t, prepare);
  await writeToPrivateFolder(tab, ["outer", "inner"], Object.entries(scriptedModel()));
  await tab.openModels();
  await tab.press("Choose a folder");
  await tab.ready("inner");

  await tab.page.addInitScript(() => (FileSystemHandle.prototype.queryPermission = async () => "prompt"));
  await tab.page.reload();
  await tab.press("Open inner");
  await tab.ready("inner");

  await tab.page.evaluate(async () =>
    (await navigator.storage.getDirectory()).removeEntry("outer", { recursive: true }),
  );
  await tab.page.reload();
  await tab.press("Open inner");
  await tab.sees(/inner has been moved or deleted.*chosen again/);
});

test("without WebGPU the page says what to do", async (t) => {
  const tab = await visit(t, () => delete Navigator.prototype.gpu);
  await tab.sees("This browser cannot run models yet");
  assert.match(await tab.page.locator("#problem-text").innerText(), /WebGPU/);
  await tab.checkAccessibility();
});
