// No chat is ever lost or overwritten.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { after, before, test } from "node:test";
import { launchChromium, serveModel, servePage, Tab } from "./rig.js";

// What the first release wrote. This file never changes.
const FORMAT_1 = await readFile(new URL("format-1.json", import.meta.url), "utf8");
const [SAMPLE] = JSON.parse(FORMAT_1).gunnelChats;

let browser, site, model;
before(async () => ([browser, site, model] = await Promise.all([launchChromium(), servePage(), serveModel()])));
after(() => Promise.all([browser?.close(), site?.close(), model?.close()]));

async function visit(t, context) {
  context ??= await browser.newContext();
  t.after(() => context.close());
  const tab = await Tab.open(context, site.url);
  t.after(() => assert.deepEqual(tab.faults, []));
  await tab.page.locator("#gpu:not(:empty)").waitFor();
  return tab;
}

test("format 1 opens from an upgraded database, and newer or damaged records are left alone", async (t) => {
  const tab = await visit(t);
  const foreign = [
    { id: "damaged", format: 1, messages: 7 },
    { id: "newer", format: 2, turns: ["?"] },
  ];
  await tab.records({ ...SAMPLE, pinned: true }, ...foreign);
  await tab.page.evaluate(() => new Promise((resolve) => (indexedDB.open("gunnel-chats", 9).onsuccess = resolve)));
  await tab.page.reload();
  await tab.sees("2 chats that this version cannot read");
  await tab.press(SAMPLE.title);
  assert.equal(await tab.reply(), "It must.");
  await tab.press("Previous version");
  assert.equal(await tab.reply(), "It ma");
  const [damaged, chat, newer] = await tab.saved((records) => records[1].leaf === 1);
  assert.deepEqual([damaged, newer], foreign);
  assert.deepEqual(chat, { ...SAMPLE, pinned: true, leaf: 1, revision: chat.revision });
  assert.deepEqual((await tab.exported()).slice(1), foreign);

  // A newer release rewrites the open chat.
  const rewritten = { id: SAMPLE.id, format: 2, revision: chat.revision };
  await tab.records(rewritten);
  await tab.press("Next version");
  await tab.sees("Both versions are kept");
  const records = await tab.records();
  assert.deepEqual(
    records.find(({ id }) => id === SAMPLE.id),
    rewritten,
  );
  assert.deepEqual(records.find(({ title }) => title?.endsWith("(copy)")).messages, SAMPLE.messages);
});

test("import, delete and undo", async (t) => {
  const tab = await visit(t);
  await tab.checkAccessibility();
  await tab.importFile(FORMAT_1.slice(0, 200));
  await tab.sees("Could not import chats.json");
  await tab.importFile(`\ufeff${FORMAT_1.replaceAll("\n", "\r\n")}`);
  await tab.sees("Imported 1 chat.");
  await tab.importFile(FORMAT_1);
  await tab.sees("Skipped 1 already here");
  await tab.press(SAMPLE.title, `Delete ${SAMPLE.title}`);
  await tab.saved((records) => records.length === 0);
  await tab.press("Undo");
  assert.deepEqual((await tab.saved((records) => records.length === 1))[0].messages, SAMPLE.messages);
});

test("two tabs follow each other, and both keep their work when they write at once", async (t) => {
  const first = await visit(t);
  const second = await visit(t, first.page.context());
  await first.importFile(FORMAT_1);
  await first.startLoad(model.source);
  await first.ready();
  for (const tab of [first, second]) await tab.press(SAMPLE.title);
  await first.send("Go on ~");
  await second.sees("tick tock");

  // The second tab turns to another branch while the first is still writing.
  await second.press("Previous version");
  await first.saved((all) => all.length === 2);
  await first.press("Stop");
  const text = await first.reply();
  await first.saved(
    (all) =>
      all.some(({ leaf }) => leaf === 1) &&
      all.some(({ messages }) => messages[4].content.trim() === text && messages[4].ending === "stopped"),
  );
});

test("on full storage a chat stays in the tab, can be exported, and is saved once there is room", async (t) => {
  const context = await browser.newContext();
  const session = await context.newCDPSession(await context.newPage());
  const setQuota = (quotaSize) => session.send("Storage.overrideQuotaForOrigin", { origin: site.origin, quotaSize });
  await setQuota(200_000);
  const tab = await visit(t, context);
  await tab.records(SAMPLE);
  const content = randomBytes(1_000_000).toString("hex");
  await tab.importFile(
    JSON.stringify({
      gunnelChats: [{ ...SAMPLE, title: "Large", leaf: 0, messages: [{ role: "user", content, parent: -1 }] }],
    }),
  );
  await tab.sees("storage is full");
  assert.deepEqual(await tab.records(), [SAMPLE]);
  assert.equal((await tab.exported()).find(({ title }) => title === "Large").messages[0].content, content);
  assert.equal(await tab.page.evaluate(() => dispatchEvent(new Event("beforeunload", { cancelable: true }))), false);

  await setQuota(100_000_000);
  await tab.press("Try again");
  await tab.saved((records) => records.length === 2);
  await tab.page.getByText("storage is full").waitFor({ state: "hidden" });
});
