// Writing, finding and deleting chats, in one tab and in two.
import assert from "node:assert/strict";
import { test } from "node:test";
import { chatOf, SAMPLE, until } from "./rig.js";
import { visitServer } from "./scripted-server.js";

const DAY = 86_400_000;

test("the list of chats", async (t) => {
  const { tab } = await visitServer(t);
  const now = Date.UTC(2030, 4, 20, 12);
  await tab.page.addInitScript((now) => {
    globalThis.Date = class extends Date {
      constructor(...given) {
        super(...(given.length > 0 ? given : [now]));
      }
    };
  }, now);
  await tab.beginWith(
    chatOf("One", undefined, { updated: now }),
    chatOf("Two", ["Where?", "In the Café by the river."], { updated: now - 1 }),
    chatOf("Three", undefined, { updated: now - DAY }),
    { ...SAMPLE, updated: now - 9 * DAY },
  );
  const all = ["One", "Two", "Three", SAMPLE.title];

  await t.test("is by day, and is searched in every version of every message", async () => {
    assert.deepEqual(await tab.page.locator(".day").allInnerTexts(), ["Today", "Yesterday", "11 May 2030"]);
    const search = tab.page.getByLabel("Search chats");
    await search.fill("RIVER cafe");
    assert.deepEqual(await tab.titles(), ["Two\n…Café by the river."]);
    await search.fill("river (");
    await tab.sees("No chat has these words");
    await search.fill("ma it");
    await tab.page.locator("#chats .chat").click();
    assert.equal(await tab.reply(), "It ma");
    await search.fill("");
  });

  await t.test("follows the address", async () => {
    await tab.page.evaluate(() => (location.hash = "Two"));
    await tab.sees("by the river");
    await tab.page.evaluate(() => (location.hash = "absent"));
    await tab.sees("no chat at that address");
  });

  await t.test("loses one chat to a double click, and gives back every one", async () => {
    await tab.button("One").hover();
    await tab.button("Delete One").dblclick();
    assert.deepEqual(await tab.titles(), all.slice(1));
    await tab.button("Two").hover();
    await tab.press("Delete Two");
    assert.equal(await tab.page.locator(":focus").innerText(), "Three");
    await tab.button("Three").hover();
    await tab.press("Delete Three", "Undo");
    await tab.saved((records) => records.filter(({ deleted }) => deleted).length === 2);
    assert.deepEqual(
      (await tab.exported()).map(({ title }) => title),
      all.slice(2),
    );
    await tab.page.reload();
    await tab.page.getByText("Deleted (2)").click();
    await tab.checkAccessibility();
    await tab.press("Restore One");
    assert.deepEqual(await tab.questions(), ["One"]);
  });

  await t.test("erases deleted chats only after asking", async () => {
    await tab.button("Erase them for good…").dblclick();
    await tab.press("Cancel");
    await tab.sees("Deleted (1)");
    await tab.press("Erase them for good…", "Erase");
    await tab.saved((records) => records.length === 3 && !records.some(({ title }) => title === "Two"));
  });

  await t.test("renames", async () => {
    for (const [name, key] of [
      ["Not this", "Escape"],
      ["  <b>First</b> ", "Enter"],
    ]) {
      await tab.button("One").hover();
      await tab.press("Rename One");
      await tab.page.getByLabel("Name of the chat").fill(name);
      await tab.page.keyboard.press(key);
    }
    assert.equal(await tab.page.locator(":focus").innerText(), "<b>First</b>");
    await tab.saved((records) => records.some(({ title }) => title === "<b>First</b>"));
  });
});

test("writing", async (t) => {
  const { tab, server } = await visitServer(t);

  await t.test("a double click on Send does not stop the reply", async () => {
    await tab.field.fill("Once~");
    await tab.button("Send").dblclick();
    await tab.lastReply.getByText("Once").waitFor();
    server.write(" more");
    server.finish();
    assert.equal(await tab.reply(), "Once more");
    assert.equal(server.prompts.length, 1);
  });

  await t.test("each chat keeps its draft and its open edit", async () => {
    await tab.field.fill("for the first");
    await tab.press("Edit");
    await tab.page.getByLabel("Edited message").fill("half an edit");
    await tab.press("New chat");
    assert.equal(await tab.field.inputValue(), "");
    await tab.field.fill("for a new one");
    await tab.page.reload();
    await tab.ready("echo");
    assert.equal(await tab.field.inputValue(), "for a new one");
    await tab.press("Once~");
    assert.equal(await tab.field.inputValue(), "for the first");
    assert.equal(await tab.page.getByLabel("Edited message").inputValue(), "half an edit");
    await tab.press("Cancel", "New chat");
    await tab.field.press("Enter");
    assert.equal(await tab.reply(), "for a new one");
    await tab.press("New chat");
    assert.equal(await tab.field.inputValue(), "");
  });

  await t.test("retry and edit keep every version, and a branch opens as it was left", async () => {
    await tab.ask("First");
    await tab.ask("Second");
    await tab.press("Retry");
    await tab.sees("2 / 2");
    await tab.press("Previous version");
    await tab.page.getByRole("button", { name: "Edit" }).first().click();
    await tab.page.getByLabel("Edited message").fill("Changed");
    await tab.page.keyboard.press("Enter");
    assert.equal(await tab.reply(), "Changed");
    await tab.press("Previous version");
    assert.deepEqual(await tab.questions(), ["First", "Second"]);
    assert.match(await tab.lastReply.innerText(), /1 \/ 2/);
    await tab.page.keyboard.press("Enter"); // the focus stays on that button
    assert.deepEqual(await tab.questions(), ["Changed"]);
  });

  await t.test(
    "a restarted server's model and context are taken up, and a refused turn is not sent again",
    async () => {
      await tab.press("New chat");
      await tab.ask("Short");
      Object.assign(server, { name: "other", meta: { ...server.meta, n_ctx: 256 } });
      await tab.ask("long ".repeat(100));
      await tab.sees("start the server with a larger context");
      await tab.ready("other");
      assert.equal(server.prompts.at(-2).length, 1, "the new context must be known before the server refuses");
      await tab.ask("Again");
      assert.deepEqual(
        server.prompts.at(-1).map(({ content }) => content),
        ["Short", "Short", "Again"],
      );
      assert.equal(await tab.lastReply.locator(".details").innerText(), "other");
    },
  );

  await t.test("a server's chat models are offered, and the choice lasts", async () => {
    server.others = [
      { id: "acme/<b>second", meta: { ...server.meta, n_ctx: 4096, loaded: true } },
      { id: "vectors", meta: { ...server.meta, completions: false } },
    ];
    await tab.page.reload();
    await tab.ready("<b>second"); // "echo" is gone, and this one is loaded
    await tab.press("Model: <b>second");
    const cards = tab.page.locator("#offered-models .card");
    assert.deepEqual(await cards.locator("strong").allInnerTexts(), ["other", "acme/<b>second"]);
    await tab.sees("Loaded. Its context is 4,096 tokens.");
    await tab.checkAccessibility();
    await cards.first().click();
    await tab.ready("other");
    await tab.page.reload();
    await tab.ready("other");
    await tab.ask("Who?");
    await tab.press("Model: other");
    await cards.last().click();
    await tab.ready("<b>second");
    await tab.ask("And now?");
    assert.deepEqual(server.models.slice(-2), ["other", "acme/<b>second"]);
  });
});

test("two tabs", async (t) => {
  const { tab: first, server, another } = await visitServer(t);
  await first.beginWith(SAMPLE);
  await first.ready("echo");
  const second = await another(`#${SAMPLE.id}`);
  await first.send("Begun~");
  await second.lastReply.getByText("Begun").waitFor();

  await t.test("one steps through versions and renames, while the other writes undisturbed", async () => {
    await second.press("Previous version");
    await second.button(SAMPLE.title).hover();
    await second.press(`Rename ${SAMPLE.title}`);
    await second.page.getByLabel("Name of the chat").fill("Named");
    await second.page.keyboard.press("Enter");
    server.write(" and on");
    const records = await first.saved(
      ([chat]) => chat.messages[4].content === "Begun and on" && chat.title === "Named",
    );
    assert.equal(records.length, 1);
    assert.equal(await first.lastReply.locator(".markdown").innerText(), "Begun and on");
    assert.equal(await second.reply(), "It ma");
  });

  await t.test("one deletes what the other writes, and both agree", async () => {
    await second.button("Named").hover();
    await second.press("Delete Named");
    await first.sees("“Named” has been deleted");
    const records = await first.saved(([chat]) => chat.messages[4].ending === "stopped");
    assert.deepEqual(
      records.map(({ deleted }) => deleted),
      [true],
    );
    for (const tab of [first, second]) assert.deepEqual(await tab.titles(), []);
    await first.press("Restore");
    assert.equal(await first.reply(), "Begun and on");
    await second.press("Named");
  });

  await t.test("both write at once, and both keep their work", async () => {
    await first.send("Mine~");
    await second.lastReply.getByText("Mine").waitFor();
    await second.ask("Theirs");
    await second.saved(([chat]) => chat.messages.at(-1).content === "Theirs" && chat.messages.at(-1).ending);
    await first.press("Stop");
    await first.sees("Both versions are kept");
    const lastWords = async () => (await first.records()).map(({ messages }) => messages.at(-1).content).sort();
    await until(lastWords, (words) => words.join() === "Mine,Theirs");
  });
});
