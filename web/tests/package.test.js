// The packed tarball, as a user installs it, in projects outside the checkout.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { launchChromium, makeModels, REPLY, ROOT, serve, temporaryFolder } from "./harness.js";

const run = async (cwd, program, ...words) =>
  (await promisify(execFile)(program, words, { cwd, timeout: 240_000 })).stdout;
const models = makeModels();
const packed = temporaryFolder();
const tarball = join(
  packed,
  (await run(join(ROOT, "web"), "npm", "pack", "--silent", "--pack-destination", packed)).trim(),
);

async function createProject(files, ...packages) {
  const folder = temporaryFolder();
  for (const [name, text] of Object.entries({ "package.json": '{ "type": "module" }', ...files }))
    writeFileSync(join(folder, name), text);
  await run(folder, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", tarball, ...packages);
  return folder;
}

const program = (source, options, show) => `
  import { load } from "gunnel";
  const engine = await load(${JSON.stringify(source)}, { context: 64, batch: 1, ${options} });
  const messages = [{ role: "user", content: "Hello" }];
  let text = "";
  for await (const chunk of await engine.chat.completions.create({ messages, stream: true }))
    text += chunk.choices[0]?.delta.content ?? "";
  ${show}(text);`;

test("a plain Node project generates text, and ends by itself", async () => {
  const project = await createProject(
    { "main.js": program(join(models, "scripted"), "", "console.log") },
    "webgpu@0.6",
  );
  assert.equal(await run(project, process.execPath, "main.js"), `${REPLY}\n`);
});

test("a Vite project type-checks, and generates text in development and when built", async (t) => {
  const [browser, server] = await Promise.all([launchChromium(), serve({ "/": models })]);
  t.after(() => Promise.all([browser.close(), server.close()]));
  const source = program(`${server.url}/scripted/`, 'worker: location.search === "?worker"', "document.body.append");
  const files = {
    "index.html": '<!doctype html><body><script type="module" src="/main.ts"></script></body>',
    "main.ts": source.replace('role: "user"', 'role: "user" as const'),
    // Only a request with tools can get a null content.
    "tools.ts": `
      import type { ChatMessage, Engine, Tool } from "gunnel";
      export async function ask({ chat }: Engine, messages: ChatMessage[], tools: Tool[]): Promise<string> {
        const { message } = (await chat.completions.create({ messages, tools, tool_choice: "auto" })).choices[0];
        messages.push(message, { role: "tool", tool_call_id: message.tool_calls?.[0].id, content: "" });
        // @ts-expect-error
        message.content.length;
        return (await chat.completions.create({ messages })).choices[0].message.content;
      }`,
  };
  const project = await createProject(files, "vite@8");
  const strict = ["--noEmit", "--strict", "--target", "es2022", "--module", "preserve"];
  await run(project, join(ROOT, "web/node_modules/.bin/tsc"), ...strict, "main.ts", "tools.ts");

  const vite = await import(pathToFileURL(join(project, "node_modules/vite/dist/node/index.js")));
  const address = { host: "127.0.0.1", port: 0 };
  const config = { root: project, logLevel: "error", server: address, preview: address };
  await vite.build(config);
  for (const host of [await (await vite.createServer(config)).listen(), await vite.preview(config)]) {
    t.after(() => host.close());
    const page = await browser.newPage();
    const failed = new Promise((_, reject) => page.once("pageerror", reject));
    for (const query of ["", "?worker"]) {
      await page.goto(host.resolvedUrls.local[0] + query);
      await Promise.race([failed, page.getByText(REPLY).waitFor({ timeout: 120_000 })]);
    }
    await page.close();
  }
});
