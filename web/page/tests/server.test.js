// The page that `gunnel serve` holds, against that server.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, suite, test } from "node:test";
import { ROOT, temporaryFolder } from "../../tests/harness.js";
import { Tab, until } from "./rig.js";
import { CODE, GREETING, scriptedModel } from "./scripted-model.js";

const KEY = "the-key";
const SHOWN_GREETING = GREETING.replaceAll("*", "");

suite("gunnel serve", () => {
  let server, url, tab;

  before(async () => {
    const folder = join(temporaryFolder(), "tiny");
    mkdirSync(folder);
    for (const [name, bytes] of Object.entries(scriptedModel())) writeFileSync(join(folder, name), bytes);
    server = spawn(join(ROOT, "build/gunnel"), ["serve", folder, "--port", "0", "--api-key", KEY], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    const [line] = await once(server.stdout.setEncoding("utf8"), "data");
    url = line.trim();
    tab = await Tab.open(url);
  });
  after(async () => {
    server?.kill();
    await tab?.close();
  });
  afterEach(() => assert.deepEqual(tab.faults.splice(0), []));

  async function enterKey(key) {
    await tab.page.getByLabel("API key").fill(key);
    await tab.press("Connect");
  }

  test("it asks for the key until it is right, and keeps it for the tab alone", async () => {
    await tab.sees("This server needs a key");
    await tab.checkAccessibility();
    await tab.page.keyboard.press("Escape");
    await tab.press("Enter the key");
    await enterKey("wrong");
    await tab.sees("The server refused that key");
    await enterKey(KEY);
    await tab.ready();
    await tab.page.reload();
    await tab.ready();
    assert.doesNotMatch(await tab.page.evaluate(() => JSON.stringify(localStorage)), new RegExp(KEY));
  });

  test("it chats, and offers nothing that only a browser's engine can do", async () => {
    assert.equal(await tab.ask("Hello?"), SHOWN_GREETING);
    assert.match(await tab.page.locator("#status").innerText(), /\d tokens\/s/);
    await tab.ask("Code #");
    await tab.lastReply.locator("pre .hljs-keyword").first().waitFor();
    assert.equal((await tab.lastReply.locator("pre code").innerText()).trim(), CODE);
    await tab.ask("Under the server's own policy @");
    await tab.lastReply.locator("math").waitFor();
    assert.equal(await tab.ask("Think %"), "Done.");
    await tab.sees("Reasoning");
    assert.equal(await tab.button("Benchmark").count(), 0);
    assert.equal(await tab.button("Model: tiny").isDisabled(), true);
  });

  test("Stop frees the server's slot", async () => {
    await tab.send("Go on ~");
    await tab.sees("tick tock");
    await tab.press("Stop");
    const metrics = async () => (await fetch(`${url}/metrics`, { headers: { Authorization: `Bearer ${KEY}` } })).text();
    await until(metrics, (text) => /completions",status="499"} 1/.test(text));
  });

  test("a message that is too long, and a worker that dies, are explained", async () => {
    await tab.press("New chat");
    await tab.send("a".repeat(9000));
    await tab.sees("start the server with a larger context");
    await tab.press("New chat");
    await tab.send("Go on ~");
    await tab.sees("tick tock");
    process.kill(Number(readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, "utf8")), "SIGKILL");
    await tab.sees("The engine failed");
    assert.equal(await tab.ask("Again?"), SHOWN_GREETING);
  });
});
