import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { DIST } from "./harness.js";

// What import() loads is for a model that needs it, as is the full module.
function filesForChat() {
  const files = new Set(["index.js", "worker.js"]);
  for (const name of files)
    for (const [, imported] of readFileSync(join(DIST, name), "utf8").matchAll(/(?:from|import)\s*"\.\/([^"]+)"/g))
      files.add(imported);
  return [...files, "gunnel.wasm"];
}

test("the runtime for chat is at most 420 KB gzipped, served file by file", (t) => {
  const files = filesForChat();
  const bytes = files.reduce((sum, name) => sum + gzipSync(readFileSync(join(DIST, name))).length, 0);
  t.diagnostic(`${bytes} bytes in ${files.join(", ")}`);
  assert.ok(files.some((name) => readFileSync(join(DIST, name), "utf8").includes("createComputePipelineAsync")));
  assert.ok(bytes <= 420_000, `${bytes} bytes`);
});
