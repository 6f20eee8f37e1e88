// Getting a model, and keeping it through what can go wrong.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launchChromium, serveModel, servePage, Tab } from "./rig.js";

let browser, site;
before(async () => ([browser, site] = await Promise.all([launchChromium(), servePage()])));
after(() => Promise.all([browser?.close(), site?.close()]));

async function visit(t, { prepare, inner } = {}) {
  const [context, model] = await Promise.all([browser.newContext(), serveModel(inner)]);
  t.after(() => Promise.all([context.close(), model.close()]));
  if (prepare) await context.addInitScript(prepare);
  const tab = await Tab.open(context, site.url);
  t.after(() => assert.deepEqual(tab.faults, []));
  return { tab, model };
}

test("a download is cancelled, cut and resumed; with its server off it survives a reload and a lost GPU", async (t) => {
  const { tab, model } = await visit(t, { inner: 3072 }); // several of the cache's chunks
  const weights = model.files["model.safetensors"];
  model.intercept = (request, response) => {
    if (!request.url.endsWith(".safetensors")) return false;
    const start = Number(/\d+/.exec(request.headers.range));
    const range = `bytes ${start}-${weights.length - 1}/${weights.length}`;
    response.writeHead(206, { "Content-Length": weights.length - start, "Content-Range": range });
    response.write(weights.subarray(start, 9e6)); // and then stalls
    return true;
  };
  await tab.startLoad(model.source);
  await tab.sees(/\d+ MB of 13 MB.* left/);
  await tab.send("Too early?");
  await tab.sees("still loading");
  assert.equal(await tab.field.inputValue(), "Too early?");
  await tab.press("Cancel");
  await tab.sees("Chat with a model");

  Object.assign(model, { intercept: undefined, cutAt: 10e6 });
  await tab.startLoad(model.source);
  await tab.sees("Could not load tiny");
  Object.assign(model, { cutAt: Infinity, sent: 0 });
  await tab.press("Try again");
  await tab.ready();
  assert.ok(model.sent < weights.length / 2, "it must resume");
  assert.match(await tab.ask("Hello?"), /^Hello from/);
  await tab.saved(([chat]) => chat?.messages[1].ending === "done");

  await model.close();
  await tab.page.reload();
  await tab.ready();
  assert.match(await tab.ask("Offline?"), /^Hello from/);
  assert.deepEqual(await tab.questions(), ["Hello?", "Offline?"]);

  await tab.send("Go on ~");
  await tab.sees("tick tock tick");
  await (await browser.newBrowserCDPSession()).send("Browser.crashGpuProcess");
  await tab.sees("The model is back on the GPU");
  const repeats = (await tab.lastReply.innerText()).split("tock").length;
  await tab.sees(new RegExp(`(tick tock ){${repeats + 2}}`));
  await tab.press("Stop");
  assert.match(await tab.reply(), /^(tick tock )+tick( tock)?$/);
  assert.match(await tab.ask("Still there?"), /^Hello from/);
  assert.equal((await tab.questions()).length, 4);

  await tab.press("Model: tiny", "Delete tiny");
  await tab.button("Delete tiny").waitFor({ state: "hidden" });
  await tab.press("Close");
  await tab.startLoad(model.source);
  await tab.sees("Could not load tiny");
});

test("a suggestion asks the Hub, and nothing does before", async (t) => {
  const { tab } = await visit(t);
  const asked = [];
  await tab.page.context().route(/^https:/, (route) => {
    asked.push(route.request().url());
    return route.fulfill({ status: 404, headers: { "Access-Control-Allow-Origin": "*" } });
  });
  await tab.page.reload();
  await tab.page.getByRole("button", { name: /^SmolLM2 135M/ }).click();
  await tab.sees("Could not load SmolLM2 135M");
  assert.deepEqual(asked, ["https://huggingface.co/api/models/HuggingFaceTB/SmolLM2-135M-Instruct/revision/main"]);
});

test("without WebGPU the page says what to do", async (t) => {
  const { tab } = await visit(t, { prepare: () => delete Navigator.prototype.gpu });
  await tab.sees("This browser cannot run models yet");
  assert.match(await tab.page.locator("#problem-text").innerText(), /WebGPU/);
  await tab.checkAccessibility();
});
