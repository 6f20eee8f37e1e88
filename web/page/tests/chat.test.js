// Talking to a model on the browser's engine. The tests share one tab, since loading is what takes the time.
import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, suite, test } from "node:test";
import { servePage, sharedBrowser, Tab, withShortBatches } from "./rig.js";
import { CODE, GREETING, scriptedModel } from "./scripted-model.js";

const SHOWN_GREETING = GREETING.replaceAll("*", "");

suite("a local model", () => {
  let site, tab;

  before(async () => {
    site = await servePage();
    tab = await Tab.open(site.url, { prepare: ({ page }) => page.addInitScript(withShortBatches) });
    await tab.page.context().grantPermissions(["clipboard-read", "clipboard-write"], { origin: site.origin });
    await tab.sees("Chat with a model");
    await tab.drop(scriptedModel());
    await tab.ready("Local model");
  });
  after(() => Promise.all([tab?.close(), site?.close()]));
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

  test("a wrong file, dropped during a reply, leaves the model at work", async () => {
    await tab.send("Go on ~");
    for (const [name, cause] of [
      ["paper.pdf", "Could not attach paper.pdf"],
      ["picture.png", "Local model cannot see pictures"],
      ["model.safetensors", "Choose the whole folder"],
      ["notes.gguf", "Could not load notes: notes.gguf: is not a GGUF file"],
    ]) {
      await tab.drop({ [name]: "%PDF-1.7, and no model at all, only some text" });
      await tab.sees(cause);
    }
    await tab.press("Stop");
    assert.equal(await tab.ask("Still there?"), SHOWN_GREETING);
    await tab.press("Dismiss");
  });

  test("a reply goes on after the GPU is lost", async () => {
    await tab.send("Go on ~");
    await tab.sees("tick tock tick");
    await (await (await sharedBrowser()).browser.newBrowserCDPSession()).send("Browser.crashGpuProcess");
    await tab.sees("The model is back on the GPU");
    const repeats = (await tab.lastReply.innerText()).split("tock").length;
    await tab.sees(new RegExp(`(tick tock ){${repeats + 2}}`));
    await tab.press("Stop");
    assert.match(await tab.reply(), /^(tick tock )+tick( tock)?$/);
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

    await tab.press("Settings", "Reset to defaults");
    assert.equal(await tab.page.getByLabel("Context").getAttribute("placeholder"), "8192");
    await tab.press("Done");
  });

  test("on the next visit, the page says that the files must be chosen again", async () => {
    await tab.page.reload();
    await tab.sees(/Local model is on this device.*must be chosen again/);
  });
});
