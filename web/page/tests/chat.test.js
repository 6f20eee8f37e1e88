// Talking to a model. The tests share one tab, since loading is what takes the time.
import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, test } from "node:test";
import { launchChromium, serveModel, servePage, Tab } from "./rig.js";
import { CODE, GREETING } from "./scripted-model.js";

const SHOWN_GREETING = GREETING.replaceAll("*", "");
let browser, site, model, tab;

before(async () => {
  [browser, site, model] = await Promise.all([launchChromium(), servePage(), serveModel()]);
  tab = await Tab.open(await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] }), site.url);
  await tab.sees("Chat with a model");
  await tab.drop({ "notes.gguf": Buffer.from("This is no model, only some text.") });
  await tab.sees("Could not load notes");
  await tab.drop(model.files);
  await tab.ready("Local model");
});
after(() => Promise.all([browser?.close(), site?.close(), model?.close()]));
beforeEach(() => tab.press("New chat"));
afterEach(() => assert.deepEqual(tab.faults.splice(0), []));

const clipboard = () => tab.page.evaluate(() => navigator.clipboard.readText());

test("a reply is shown, spoken and copied, with the GPU's name and the speed", async () => {
  assert.equal(await tab.ask("<b>Hello</b>?"), SHOWN_GREETING);
  assert.deepEqual(await tab.questions(), ["<b>Hello</b>?"]);
  assert.equal(await tab.lastReply.locator("strong").innerText(), "tiny");
  assert.equal((await tab.page.locator("#announcer").textContent()).trim(), SHOWN_GREETING);
  assert.match(await tab.page.locator("#status").innerText(), /swiftshader[^]*CPU only[^]*\d tokens\/s/i);
  await tab.press("Copy");
  assert.equal(await clipboard(), GREETING);
});

test("reasoning is folded apart from the answer, as plain text, and is not copied", async () => {
  await tab.ask("Think %");
  const thoughts = tab.page.getByText("Let me <b>see</b>.");
  assert.equal(await thoughts.isVisible(), false);
  await tab.page.getByText("Reasoning", { exact: true }).click();
  assert.equal(await thoughts.isVisible(), true);
  await tab.press("Copy");
  assert.equal(await clipboard(), "Done.");
});

test("Markdown has headings, lists, tables and highlighted code", async () => {
  await tab.ask("Show #");
  assert.equal(await tab.lastReply.locator("h3").innerText(), "Plan");
  assert.equal(await tab.lastReply.locator("ol").getAttribute("start"), "3");
  assert.deepEqual(await tab.lastReply.locator("td").allInnerTexts(), ["1", "2"]);
  assert.equal(await tab.lastReply.locator(".hljs-keyword").first().innerText(), "def");
  await tab.press("Copy code");
  assert.equal(await clipboard(), CODE);
});

test("a reply streams, and stops by button and by Escape with its text kept", async () => {
  for (const stop of [() => tab.press("Stop"), () => tab.page.keyboard.press("Escape")]) {
    await tab.send("Go on ~");
    await tab.page.locator('[aria-busy="true"]').getByText("tick tock tick").waitFor();
    assert.match(await tab.page.locator("#speed").innerText(), /tokens\/s/);
    await stop();
    assert.match(await tab.reply(), /^(tick tock )+tick( tock)?$/);
    assert.equal(await tab.lastReply.locator(".ending").innerText(), "Stopped.");
  }
  assert.equal(await tab.ask("Still there?"), SHOWN_GREETING);
});

test("retry and edit keep the earlier versions", async () => {
  await tab.ask("First?");
  await tab.ask("Second?");
  await tab.press("Retry");
  assert.equal(await tab.reply(), SHOWN_GREETING);
  await tab.sees("2 / 2");

  await tab.page.getByRole("button", { name: "Edit" }).first().click();
  await tab.page.getByLabel("Edited message").fill("Changed #");
  await tab.page.keyboard.press("Enter");
  assert.match(await tab.reply(), /^Plan/);
  assert.deepEqual(await tab.questions(), ["Changed #"]);
  await tab.press("Previous version");
  assert.deepEqual(await tab.questions(), ["First?", "Second?"]);
  await tab.page.keyboard.press("Enter"); // the focus stays on that button
  assert.deepEqual(await tab.questions(), ["Changed #"]);
});

test("hostile output stays text and reaches no server", async () => {
  const text = await tab.ask("Attack!");
  assert.match(text, /^<script>window.hacked = 1<\/script>[^]*\[image: secret][^]*The end\.$/);
  const nodes = await tab.lastReply
    .locator(".markdown *:not(button, button *)")
    .evaluateAll((all) =>
      all.map((node) => ({ tag: node.localName, attributes: node.getAttributeNames(), href: node.href })),
    );
  const besides = (allowed, found) => found.filter((name) => !allowed.split(" ").includes(name));
  assert.deepEqual(
    besides(
      "p br a span div pre code em blockquote",
      nodes.map(({ tag }) => tag),
    ),
    [],
  );
  assert.deepEqual(
    besides(
      "class href title target rel tabindex",
      nodes.flatMap(({ attributes }) => attributes),
    ),
    [],
  );
  const links = nodes.filter(({ tag }) => tag === "a");
  assert.ok(
    links.length > 0 && links.every(({ href }) => href.startsWith(`${model.url}/trap/`)),
    JSON.stringify(links),
  );
  assert.equal(await tab.page.evaluate(() => globalThis.hacked), undefined);
  assert.ok(await tab.page.locator("#scroller").evaluate((node) => node.scrollWidth <= node.clientWidth));
  assert.deepEqual(tab.faults, [], "the policy must have had nothing to stop");

  // The second line holds by itself.
  const blocked = await tab.page.evaluate(async (url) => {
    document.body.insertAdjacentHTML("beforeend", `<img hidden src="${url}" onerror="window.hacked = 1">`);
    await new Promise((resolve) => document.body.lastChild.addEventListener("error", resolve));
    document.body.lastChild.remove();
    return fetch(url).then(
      () => false,
      () => globalThis.hacked === undefined,
    );
  }, `${model.url}/trap/policy`);
  assert.ok(blocked);
  assert.deepEqual(
    model.requests.filter(({ path }) => path.includes("trap")),
    [],
  );
  await tab.page.evaluate(() => new Promise(requestAnimationFrame));
  tab.faults.length = 0;
});

test("the benchmark reports both speeds", async () => {
  await tab.press("Benchmark");
  await tab.press("Copy the result");
  assert.match(await clipboard(), /^Local model on .+: pp\d+ [\d.]+ tokens\/s, tg\d+ [\d.]+ tokens\/s$/);
  await tab.press("Close");
});

test("every view passes axe in light and dark, and fits a phone", async () => {
  await tab.ask("Show #");
  for (const [colorScheme, width] of [
    ["dark", 320],
    ["light", 1280],
  ]) {
    await tab.page.emulateMedia({ colorScheme });
    await tab.page.setViewportSize({ width, height: 720 });
    for (const opener of [undefined, "Settings", "Model: Local model", ...(width < 800 ? ["Chats"] : [])]) {
      if (opener) await tab.press(opener);
      await tab.checkAccessibility();
      const tooWide = (all) =>
        all.filter((node) => node.scrollWidth > node.clientWidth).map((node) => node.outerHTML.slice(0, 40));
      assert.deepEqual(await tab.page.locator("html, header, #scroller, dialog, nav").evaluateAll(tooWide), []);
      await tab.page.keyboard.press("Escape");
    }
  }
});

test("settings reach the engine, and a chat carries on past a full context", async () => {
  await tab.configure({ "Reply length": "3" });
  assert.equal(await tab.ask("Go on ~"), "tick tock tick");
  await tab.sees("Cut off at the reply length");

  await tab.configure({ "Reply length": "", Context: "64" });
  await tab.press("Reload");
  await tab.ready("Local model");
  await tab.ask(`${"x".repeat(40)}~`);
  await tab.sees("Cut off where the context filled up");
  assert.equal(await tab.ask("And now?"), SHOWN_GREETING);
  await tab.sees("4 older messages left out");

  assert.equal(await tab.ask(`${"x".repeat(100)}?`), "");
  await tab.sees(/102.*64.*Edit the message/);
  assert.equal(await tab.ask("Shorter?"), SHOWN_GREETING);
  assert.equal((await tab.questions()).length, 5);
});
