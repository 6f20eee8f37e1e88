// The built page and a model's server on loopback, and a tab to drive.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { ROOT, serve, temporaryFolder } from "../../tests/harness.js";
import { scriptedModel } from "./scripted-model.js";

export { launchChromium } from "../../tests/harness.js";

/** Under a path, as on most static hosts. */
export async function servePage() {
  const server = await serve({ "/chat/": join(ROOT, "web/page/dist") });
  return { origin: server.url, url: `${server.url}/chat/`, close: server.close };
}

/** Serves the scripted model at `source`. */
export async function serveModel(inner) {
  const folder = temporaryFolder();
  const server = await serve({ "/tiny/": folder });
  const files = scriptedModel(`${server.url}/trap`, inner);
  for (const [name, bytes] of Object.entries(files)) writeFileSync(join(folder, name), bytes);
  return Object.assign(server, { source: `${server.url}/tiny/`, files });
}

/** A tab, driven by the names that a screen reader would speak. */
export class Tab {
  /** Uncaught errors, and what the content security policy had to stop. */
  faults = [];

  static async open(context, url) {
    const tab = new Tab();
    tab.page = await context.newPage();
    tab.page.setDefaultTimeout(120_000);
    tab.page.on("pageerror", (error) => tab.faults.push(error.message));
    tab.page.on("console", (line) => /Content Security Policy/.test(line.text()) && tab.faults.push(line.text()));
    await tab.page.goto(url);
    return tab;
  }

  get field() {
    return this.page.getByRole("textbox", { name: "Message", exact: true });
  }

  get lastReply() {
    return this.page.locator("article.assistant").last();
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true }).last();
  }

  async press(...names) {
    for (const name of names) await this.button(name).click();
  }

  async sees(text) {
    await this.page.getByText(text).filter({ visible: true }).first().waitFor();
  }

  async startLoad(source) {
    await this.page.getByRole("button", { name: /^Model:/ }).click();
    await this.page.getByLabel("Hugging Face name or URL").fill(source);
    await this.press("Load");
  }

  async drop(files) {
    const encoded = Object.entries(files).map(([name, bytes]) => [name, bytes.toString("base64")]);
    await this.page.evaluate((entries) => {
      const dataTransfer = new DataTransfer();
      for (const [name, bytes] of entries) dataTransfer.items.add(new File([Uint8Array.fromBase64(bytes)], name));
      dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }, encoded);
  }

  async ready(title = "tiny") {
    await this.button(`Model: ${title}`).or(this.page.locator(".notice.error")).first().waitFor();
    assert.deepEqual(await this.page.locator(".notice.error").allInnerTexts(), []);
  }

  async send(text) {
    await this.field.fill(text);
    await this.field.press("Enter");
  }

  /** Waits for the reply to end, and returns its text. */
  async reply() {
    await this.page.locator("#stop").waitFor({ state: "hidden" });
    return (await this.lastReply.locator(".markdown").innerText()).trim();
  }

  async ask(text) {
    await this.send(text);
    return this.reply();
  }

  questions() {
    return this.page.locator(".bubble").allInnerTexts();
  }

  async configure(values) {
    await this.press("Settings");
    for (const [label, value] of Object.entries(values)) await this.page.getByLabel(label).fill(value);
    await this.press("Done");
  }

  /** The stored records, after adding any that are given, as another tab or release would. */
  records(...added) {
    return this.page.evaluate(async (added) => {
      const settled = (request) =>
        new Promise((resolve, reject) =>
          Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }),
        );
      const database = await settled(indexedDB.open("gunnel-chats"));
      const store = database.transaction("chats", "readwrite").objectStore("chats");
      for (const record of added) store.put(record);
      return settled(store.getAll()).finally(() => database.close());
    }, added);
  }

  /** Waits until the stored records satisfy `isDone`. */
  async saved(isDone) {
    for (let tries = 0; ; tries++) {
      const records = await this.records();
      if (isDone(records)) return records;
      assert.ok(tries < 300, `never saved: ${JSON.stringify(records)}`);
      await this.page.waitForTimeout(100);
    }
  }

  async importFile(text) {
    await this.page
      .locator("#chats-file")
      .setInputFiles({ name: "chats.json", mimeType: "application/json", buffer: Buffer.from(text) });
  }

  async exported() {
    const [download] = await Promise.all([this.page.waitForEvent("download"), this.press("Export")]);
    return JSON.parse(await readFile(await download.path(), "utf8")).gunnelChats;
  }

  async checkAccessibility() {
    await this.page.evaluate(await readFile(new URL(import.meta.resolve("axe-core/axe.min.js")), "utf8"));
    const { violations } = await this.page.evaluate(() => globalThis.axe.run());
    assert.deepEqual(
      violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ target }) => target)}`),
      [],
    );
  }
}
