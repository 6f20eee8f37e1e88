// A picture's whole way, from the message box to a model that sees: on the browser's engine, and on `gunnel serve`.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { makeColourModels, ROOT } from "../../tests/harness.js";
import { servePage, Tab, withShortBatches } from "./rig.js";

const place = makeColourModels();

async function showPictures(tab) {
  const [chooser] = await Promise.all([tab.page.waitForEvent("filechooser"), tab.press("Attach")]);
  await chooser.setFiles(join(place, "turned.jpeg"));
  await tab.button("Remove turned.jpeg").waitFor();
  assert.equal(await tab.ask("?"), "red");
  await tab.press("New chat");
  await tab.drop({ "blue.png": readFileSync(join(place, "blue.png")) }, { paste: true });
  await tab.button("Remove blue.png").waitFor();
  assert.equal(await tab.ask("?"), "blue");
}

test("a GGUF model that is dropped with its mmproj sees the pictures", async (t) => {
  const site = await servePage();
  const tab = await Tab.open(site.url, { prepare: ({ page }) => page.addInitScript(withShortBatches) });
  t.after(() => Promise.all([tab.close(), site.close()]));
  await tab.sees("Chat with a model");
  const folder = join(place, "gguf");
  await tab.drop(Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))])));
  await tab.ready("colours-F32");
  await showPictures(tab);
});

test("so does the model of gunnel serve", async (t) => {
  const server = spawn(join(ROOT, "build/gunnel"), ["serve", join(place, "colours"), "--port", "0", "-c", "256"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => server.kill());
  const [line] = await once(server.stdout.setEncoding("utf8"), "data");
  const tab = await Tab.open(line.trim());
  t.after(() => tab.close());
  await tab.ready("colours");
  await showPictures(tab);
});
