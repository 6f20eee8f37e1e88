import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { DIST } from "./harness.js";

// Those that a browser never asks for, or only for a model that needs them.
const LATER = /^(gunnel-full\.wasm|node\.js|(sight|speech)-.*)$/;

test("the runtime for chat is at most 420 KB gzipped, served file by file", (t) => {
  const files = readdirSync(DIST).filter((name) => /\.(js|wasm)$/.test(name) && !LATER.test(name));
  const bytes = files.reduce((sum, name) => sum + gzipSync(readFileSync(join(DIST, name))).length, 0);
  t.diagnostic(`${bytes} bytes`);
  assert.ok(files.includes("gunnel.wasm"));
  assert.ok(bytes <= 420_000, `${bytes} bytes`);
});
