// Playwright drives only its own build of Firefox, so the page runs by itself and posts a report.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { DIST, findProgram, firefoxPreferences, makeModels, REPLY, ROOT, serve, temporaryFolder } from "./harness.js";
import { assertLogitsMatch, nativeLogits, TOKENS } from "./logits.js";

test("Firefox gives native gunnel's logits, replies from a worker, and caches", { timeout: 300_000 }, async (t) => {
  const models = makeModels();
  const server = await serve({ "/": join(ROOT, "web/tests/site"), "/gunnel/": DIST, "/models/": models });
  t.after(() => server.close());
  const reported = new Promise((resolve) => {
    server.intercept = (request, response) =>
      request.url === "/report" && !resolve(json(request).finally(() => response.end()));
  });
  const profile = temporaryFolder();
  const lines = Object.entries(firefoxPreferences(server.url)).map(
    (pair) => `user_pref(${JSON.stringify(pair).slice(1, -1)});\n`,
  );
  writeFileSync(join(profile, "user.js"), lines.join(""));
  const words = ["--headless", "--no-remote", "--profile", profile, `${server.url}/report.html#[${TOKENS}]`];
  const env = { ...process.env, HOME: profile };
  const firefox = spawn(findProgram("FIREFOX", "firefox-esr", "firefox"), words, { env, stdio: "ignore" });
  const exited = once(firefox, "exit");
  t.after(() => firefox.kill() && exited);

  const report = await Promise.race([reported, exited.then(() => ({ error: "Firefox ended early" }))]);
  assert.equal(report.error, undefined);
  t.diagnostic(JSON.stringify(report.adapter));
  assertLogitsMatch(report.logits, nativeLogits(models));
  assert.equal(report.text, REPLY);
  assert.deepEqual(
    report.cached.map((model) => model.complete),
    [true, true],
  );
});
