// A new version of the page replaces the stored one.
import assert from "node:assert/strict";
import { appendFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { temporaryFolder } from "../../tests/harness.js";
import { PAGE, SAMPLE, servePage, sharedBrowser, Tab, until } from "./rig.js";

test("a new version is taken whole or not at all, and then the old one goes", async (t) => {
  const folder = temporaryFolder();
  cpSync(PAGE, folder, { recursive: true });
  const [{ browser }, site] = await Promise.all([sharedBrowser(), servePage(folder)]);
  const context = await browser.newContext(); // the shared one blocks service workers
  t.after(() => context.close().then(site.close));
  await context.addInitScript(() => delete Navigator.prototype.gpu); // it would only cost time
  const tab = await Tab.open(site.url, { context });
  const version = () => tab.page.locator("html").getAttribute("data-version");
  await tab.page.waitForFunction(() => navigator.serviceWorker.controller);
  await tab.beginWith(SAMPLE);
  const old = await version();
  assert.equal(await tab.page.getByText("A new version").count(), 0);

  const update = () =>
    tab.page.evaluate(async () => {
      const { installing: worker } = await (await navigator.serviceWorker.ready).update();
      while (/ing|installed/.test(worker.state)) await new Promise((resolve) => (worker.onstatechange = resolve));
      return worker.state;
    });
  for (const name of ["index.html", "service-worker.js"])
    writeFileSync(join(folder, name), readFileSync(join(folder, name), "utf8").replaceAll(old, "next"));
  appendFileSync(join(folder, "page.js"), "// of yet another version");
  assert.equal(await update(), "redundant");
  cpSync(join(PAGE, "page.js"), join(folder, "page.js"));
  assert.equal(await update(), "activated");

  assert.equal(await version(), old);
  await site.close();
  await Promise.all([tab.page.waitForEvent("load"), tab.press("Reload the page")]);
  assert.equal(await version(), "next");
  await tab.sees("It must.");
  await until(
    () => tab.page.evaluate(() => caches.keys()),
    (names) => names.length === 1 && names[0].endsWith("next"),
  );
  assert.deepEqual(tab.faults, []);
});
