// Text files, and pictures for a model that sees.
import assert from "node:assert/strict";
import { test } from "node:test";
import { visitServer } from "./scripted-server.js";

test("attachments", async (t) => {
  const { tab, server } = await visitServer(t);
  const picture = Buffer.from(
    await tab.page.evaluate(() => {
      const canvas = Object.assign(document.createElement("canvas"), { width: 3072, height: 8 });
      Object.assign(canvas.getContext("2d", { willReadFrequently: true }), { fillStyle: "red" }).fillRect(
        0,
        0,
        3072,
        8,
      );
      return canvas.toDataURL().split(",")[1];
    }),
    "base64",
  );
  const sent = () => server.prompts.at(-1).at(-1).content;

  await t.test("a text file is read as editors save it, stays in the draft, and is sent", async () => {
    const [chooser] = await Promise.all([tab.page.waitForEvent("filechooser"), tab.press("Attach")]);
    await chooser.setFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("\ufeffcafé\r\n") });
    await tab.drop({ "b.csv": Buffer.from("\ufeff1;2", "utf16le"), "c.md": "unwanted" });
    await tab.button("Remove c.md").waitFor();
    await tab.page.reload();
    await tab.press("Remove c.md");
    await tab.ready("echo");
    await tab.ask("Why?");
    assert.equal(sent(), "a.txt:\n```\ncafé\n```\n\nb.csv:\n```\n1;2\n```\n\nWhy?");
    assert.equal(await tab.page.locator("#attachments li").count(), 0);
  });

  await t.test("what cannot be attached is refused with the cause", async () => {
    for (const [files, cause] of [
      [{ "a.pdf": "%PDF-1.7" }, "neither plain text nor a picture"],
      [{ "a.txt": Buffer.from("café", "latin1") }, "Save it as UTF-8"],
      [{ "a.png": picture }, "echo cannot see pictures"],
      [{ "a.gguf": "GGUF" }, "The server chooses the model"],
    ]) {
      await tab.drop(files);
      await tab.sees(cause);
    }
    assert.equal(await tab.page.locator("#attachments li").count(), 0);
  });

  await t.test("a model that sees gets pictures that are pasted or dropped", async () => {
    server.meta = { ...server.meta, vision: true };
    await tab.press("New chat");
    await tab.drop({ "pasted.png": picture }, { paste: true });
    await tab.drop({ "dropped.png": picture, "broken.png": "no picture" });
    await tab.sees("Could not attach broken.png: it is damaged");
    await tab.checkAccessibility();
    await tab.ask("What is it?");
    assert.deepEqual(
      sent().map(({ type }) => type),
      ["image_url", "image_url", "text"],
    );
    const [header, bytes] = sent()[0].image_url.url.split(",");
    assert.deepEqual([header, Buffer.from(bytes, "base64").readUInt32BE(16)], ["data:image/png;base64", 1536]);
  });

  await t.test("a chat with pictures survives export and import, and an edit", async (t) => {
    const original = sent();
    const other = await visitServer(t);
    other.server.meta = server.meta;
    await other.tab.importFile(JSON.stringify({ gunnelChats: await tab.exported() }));
    await other.tab.press("What is it?");
    await other.tab.page.waitForFunction(
      () => document.querySelector("canvas")?.getContext("2d").getImageData(0, 0, 1, 1).data.join() === "255,0,0,255",
    );
    await other.tab.press("Edit");
    await other.tab.page.keyboard.press("Enter");
    await other.tab.reply();
    assert.deepEqual(other.server.prompts, [[{ role: "user", content: original }]]);
  });

  await t.test("a model that does not see is sent none, and the reply says so", async () => {
    server.meta = { ...server.meta, vision: false };
    await tab.ask("And now?");
    assert.doesNotMatch(JSON.stringify(server.prompts.at(-1)), /data:image/);
    await tab.sees("2 pictures left out, as this model cannot see");
  });
});
