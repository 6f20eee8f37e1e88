// The main jobs on a dark phone, in Chromium and Firefox, and again offline after the browser has exited.
// Playwright drives only its own build of Firefox, so these use Puppeteer.
import assert from "node:assert/strict";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import { findProgram, firefoxPreferences, SOFTWARE_GPU_FLAGS, temporaryFolder } from "../../tests/harness.js";
import { PATIENCE_MS, serveModel, servePage, THRIFT_FLAGS, withShortBatches } from "./rig.js";

const skip = !process.env.GUNNEL_FULL_TESTS && "four starts of a browser; set GUNNEL_FULL_TESTS=1";

const BROWSERS = {
  Chromium: () => ({
    executablePath: findProgram("CHROMIUM", "chromium", "chromium-browser", "google-chrome"),
    args: [
      ...SOFTWARE_GPU_FLAGS,
      ...THRIFT_FLAGS,
      "--no-sandbox",
      "--force-dark-mode",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND,EXCLUDE 127.0.0.1",
    ],
  }),
  Firefox: (site) => ({
    browser: "firefox",
    executablePath: findProgram("FIREFOX", "firefox-esr", "firefox"),
    extraPrefsFirefox: { ...firefoxPreferences(site.origin), "layout.css.prefers-color-scheme.content-override": 0 },
  }),
};

async function visit(options, url, use) {
  const browser = await puppeteer.launch({
    ...options,
    timeout: PATIENCE_MS,
  });
  try {
    const [page] = await browser.pages();
    const faults = [];
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => faults.push(error.message));
    await page.setViewport({ width: 360, height: 640 });
    await page.evaluateOnNewDocument(withShortBatches);
    await page.goto(url);
    const sees = (selector, text = "") =>
      page.waitForFunction(
        (selector, text) =>
          [...document.querySelectorAll(selector)].some(
            (node) => node.checkVisibility() && node.textContent.includes(text),
          ),
        { polling: 50 },
        selector,
        text,
      );
    const press = (selector) => sees(selector).then(() => page.click(selector));
    const enter = (selector, text) => sees(selector).then(() => page.type(selector, `${text}\n`));
    await use({ page, sees, press, enter }).catch(async (cause) => {
      throw new Error(`${faults} The page reads: ${await page.evaluate(() => document.body.innerText)}`, { cause });
    });
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

for (const [name, optionsFor] of Object.entries(BROWSERS)) {
  test(`${name} chats on a dark phone, and again offline after a restart`, { skip }, async (t) => {
    const [site, model] = await Promise.all([servePage(), serveModel()]);
    const closeServers = () => Promise.all([site.close(), model.close()]);
    t.after(closeServers);
    const userDataDir = temporaryFolder();
    const options = { ...optionsFor(site), userDataDir, env: { ...process.env, HOME: userDataDir } };

    await visit(options, site.url, async ({ page, sees, press, enter }) => {
      await page.evaluate(() => (navigator.storage.persist = async () => (window.wasAskedToKeep = true)));
      await press("#more-models");
      await enter("#source", model.source);
      await sees("#model-name", "tiny");
      await enter("#message", "Hello?");
      await sees('[aria-busy="false"] strong', "tiny");
      await page.type("#message", "Unsent @");
      await press("#open-sidebar");
      await press('[aria-label="Delete Hello?"]');
      await sees("#trash", "Deleted (1)");
      await page.waitForFunction(
        () => navigator.serviceWorker.controller && dispatchEvent(new Event("beforeunload", { cancelable: true })),
        { polling: 50 },
      );
      const look = () => [
        window.wasAskedToKeep,
        getComputedStyle(document.body).backgroundColor,
        document.documentElement.scrollWidth,
      ];
      assert.deepEqual(await page.evaluate(look), [true, "rgb(21, 25, 28)", 360]);
      if (name !== "Chromium") return;
      const { installabilityErrors } = await (await page.createCDPSession()).send("Page.getInstallabilityErrors");
      assert.deepEqual(installabilityErrors, []);
    });
    await closeServers();

    await visit(options, site.url, async ({ sees, press, enter }) => {
      await press("#open-sidebar");
      await press("#trash summary");
      await press('[aria-label="Restore Hello?"]');
      await sees(".markdown", "Hello from the tiny model");
      await sees("#model-name", "tiny");
      await enter("#message", "");
      await sees(".bubble", "Unsent @");
      await sees("math mfrac");
    });
  });
}
