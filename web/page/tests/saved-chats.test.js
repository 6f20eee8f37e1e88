// No chat is ever lost or overwritten.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { chatOf, FORMAT_1, SAMPLE } from "./rig.js";
import { visitServer } from "./scripted-server.js";

test("format 1 opens from an upgraded database, and newer or damaged records are left alone", async (t) => {
  const { tab } = await visitServer(t);
  const foreign = [
    { id: "damaged", format: 1, messages: 7 },
    { id: "newer", format: 2, turns: ["?"] },
  ];
  await tab.page.evaluate(() => new Promise((resolve) => (indexedDB.open("gunnel-chats", 9).onsuccess = resolve)));
  await tab.beginWith({ ...SAMPLE, pinned: true }, ...foreign);
  await tab.sees("2 chats that this version cannot read");
  assert.equal(await tab.reply(), "It must.");
  await tab.press("Previous version");
  assert.equal(await tab.reply(), "It ma");
  const [damaged, chat, newer] = await tab.saved((records) => records[1].leaf === 1);
  assert.deepEqual([damaged, newer], foreign);
  assert.deepEqual(chat, { ...SAMPLE, pinned: true, leaf: 1, earlierLeaves: [2] });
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

  await tab.importFile(FORMAT_1.slice(0, 200));
  await tab.sees("Could not import chats.json");
  await tab.importFile(`\ufeff${FORMAT_1.replaceAll("\n", "\r\n")}`);
  await tab.sees("Skipped 1 already here");
});

test("on full storage a chat stays in the tab, can be exported, and is saved once there is room", async (t) => {
  const setQuota = ({ session }, origin, quotaSize) =>
    session.send("Storage.overrideQuotaForOrigin", { origin, quotaSize });
  const { tab, server } = await visitServer(t, { prepare: (tab, origin) => setQuota(tab, origin, 200_000) });
  await tab.beginWith(SAMPLE);
  const content = randomBytes(500_000).toString("hex");
  await tab.importFile(JSON.stringify({ gunnelChats: [chatOf("Large", [content])] }));
  await tab.sees("storage is full");
  assert.deepEqual(await tab.records(), [SAMPLE]);
  assert.equal((await tab.exported()).find(({ title }) => title === "Large").messages[0].content, content);
  assert.equal(await tab.page.evaluate(() => dispatchEvent(new Event("beforeunload", { cancelable: true }))), false);

  await setQuota(tab, server.url, undefined);
  await tab.press("Try again");
  await tab.saved((records) => records.length === 2);
  await tab.seesNo("storage is full");
});
