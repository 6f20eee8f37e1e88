// The built page and a model's server on loopback, one browser for all tests, and a tab to drive.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { launchChromium, ROOT, serve, temporaryFolder } from "../../tests/harness.js";
import { startHub } from "./hub.js";
import { scriptedModel } from "./scripted-model.js";

export const PATIENCE_MS = 60_000;
export const PAGE = join(ROOT, "web/page/dist");
/** What the first release wrote. This file never changes. */
export const FORMAT_1 = await readFile(new URL("format-1.json", import.meta.url), "utf8");
export const [SAMPLE] = JSON.parse(FORMAT_1).gunnelChats;

/** Chromium would draw with its software GPU, and start pages for an address bar that nobody sees. */
export const THRIFT_FLAGS = [
  "--disable-gpu-compositing",
  "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,PaintHolding,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,MediaRouter,OptimizationHints",
];

process.setMaxListeners(50); // each temporary folder has one

let shared;

/** The browser knows no host but loopback, `lan.test` (which is loopback, but not secure) and the Hub's stand-in. */
export function sharedBrowser() {
  return (shared ??= startHub().then(async (hub) => {
    const rules = [...hub.hostRules, "MAP lan.test 127.0.0.1", "MAP * ~NOTFOUND", "EXCLUDE 127.0.0.1"];
    const flags = [`--host-resolver-rules=${rules.join()}`, "--no-proxy-server", ...THRIFT_FLAGS, hub.trustFlag];
    const browser = await launchChromium(...flags);
    const options = { serviceWorkers: "block", reducedMotion: "reduce", locale: "en-GB", timezoneId: "UTC" };
    return { hub, browser, context: await browser.newContext({ ...options, viewport: { width: 820, height: 640 } }) };
  }));
}

after(async () => {
  const { hub, browser } = (await shared) ?? {};
  await Promise.all([browser?.close(), hub?.close()]);
});

/** Under a path, as on most static hosts. */
export async function servePage(folder = PAGE) {
  const server = await serve({ "/chat/": folder });
  return Object.assign(server, { origin: server.url, url: `${server.url}/chat/` });
}

/** Serves the scripted model at `source`, from `folder`. */
export async function serveModel({ inner, name = "tiny" } = {}) {
  const folder = temporaryFolder();
  const server = await serve({ [`/${name}/`]: folder });
  const files = scriptedModel(inner);
  for (const [file, bytes] of Object.entries(files)) writeFileSync(join(folder, file), bytes);
  return Object.assign(server, { source: `${server.url}/${name}/`, files, folder });
}

/** Waits until `read` gives what satisfies `isDone`, and returns that. */
export async function until(read, isDone = Boolean) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await setTimeout(30)) {
    const value = await read();
    if (isDone(value)) return value;
    assert.ok(Date.now() < deadline, `it stayed ${JSON.stringify(value)?.slice(0, 2000)}`);
  }
}

/** Runs in a page. The kernels for long batches take a software adapter seconds to compile. */
export function withShortBatches() {
  const { postMessage } = Worker.prototype;
  Worker.prototype.postMessage = function (message) {
    postMessage.call(this, message.options ? { ...message, options: { ...message.options, batch: 1 } } : message);
  };
}

/** A chat of these turns, which alternate, as Export writes it. */
export function chatOf(title, turns = [title, "Yes."], more = {}) {
  const messages = turns.map((content, index) => ({
    role: index % 2 ? "assistant" : "user",
    content,
    parent: index - 1,
    ...(index % 2 && { ending: "done" }),
  }));
  return { ...SAMPLE, id: title.replace(/\W/g, ""), title, messages, leaf: turns.length - 1, ...more };
}

/** A tab, driven by the names that a screen reader would speak. */
export class Tab {
  /** Uncaught errors, and what the content security policy had to stop. */
  faults = [];

  /** Tabs share one window, as each costs a second. They begin with empty storage, unless `keepStorage`. */
  static async open(url, { keepStorage = false, prepare, context } = {}) {
    const tab = new Tab();
    tab.page = await (context ?? (await sharedBrowser()).context).newPage();
    tab.session = await tab.page.context().newCDPSession(tab.page);
    const { origin } = new URL(url);
    if (!keepStorage) await tab.session.send("Storage.clearDataForOrigin", { origin, storageTypes: "all" });
    await prepare?.(tab, origin);
    tab.page.setDefaultTimeout(PATIENCE_MS);
    tab.page.on("pageerror", (error) => tab.faults.push(error.message));
    tab.page.on("console", (line) => /Content Security Policy/.test(line.text()) && tab.faults.push(line.text()));
    await tab.page.goto(url);
    return tab;
  }

  async close() {
    await this.page.close();
    assert.deepEqual(this.faults, []);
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

  async seesNo(text) {
    await this.page.getByText(text).filter({ visible: true }).first().waitFor({ state: "hidden" });
  }

  async openModels() {
    await this.page.getByRole("button", { name: /^Model:/ }).click();
  }

  async startLoad(source) {
    if (!(await this.page.locator("#models").isVisible())) await this.openModels();
    await this.page.getByLabel("Hugging Face name or URL").fill(source);
    await this.press("Load");
  }

  /** Files by name, as bytes or text. With `paste`, they are pasted into the message box. */
  async drop(files, { paste = false } = {}) {
    const encoded = Object.entries(files).map(([name, bytes]) => [name, Buffer.from(bytes).toString("base64")]);
    await this.field.evaluate(
      (field, [entries, paste]) => {
        const data = new DataTransfer();
        for (const [name, bytes] of entries)
          data.items.add(
            new File([Uint8Array.fromBase64(bytes)], name, { type: name.endsWith(".png") ? "image/png" : "" }),
          );
        if (paste) field.dispatchEvent(new ClipboardEvent("paste", { clipboardData: data }));
        else dispatchEvent(new DragEvent("drop", { dataTransfer: data }));
      },
      [encoded, paste],
    );
  }

  /** Waits until that model is in use, and no other is on its way. */
  async ready(title = "tiny") {
    await this.button(`Model: ${title}`).waitFor();
    await this.page.locator("#loading").waitFor({ state: "hidden" });
  }

  titles() {
    return this.page.locator("#chats .chat").allInnerTexts();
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
    const replies = this.page.locator("article.assistant");
    const earlier = await replies.count();
    await this.send(text);
    await replies.nth(earlier).waitFor();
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
  saved(isDone) {
    return until(() => this.records(), isDone);
  }

  /** Stores these chats, and reloads at the first. */
  async beginWith(...chats) {
    await this.page.locator("#chats-note:not(:empty), #chats li").first().waitFor({ state: "attached" });
    await this.records(...chats);
    await this.page.evaluate((id) => history.replaceState(null, "", `#${id}`), chats[0].id);
    await this.page.reload();
    await this.page.locator("article").first().waitFor();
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
    if (await this.page.evaluate(() => !globalThis.axe))
      await this.page.evaluate(await readFile(new URL(import.meta.resolve("axe-core/axe.min.js")), "utf8"));
    const { violations } = await this.page.evaluate(() => globalThis.axe.run({ resultTypes: ["violations"] }));
    assert.deepEqual(
      violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ target }) => target)}`),
      [],
    );
  }
}
