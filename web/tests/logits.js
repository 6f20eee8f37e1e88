// Native gunnel's logits, which those of every other host must match.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./harness.js";

/** Their embeddings lie in each chunk of random.gguf. */
export const TOKENS = [1, 300, 2500, 4400, 6000, 8999];

export function nativeLogits(models, ...options) {
  const file = join(models, "logits.npy");
  const words = ["eval", join(models, "random.gguf"), "--tokens", TOKENS.join(), "--logits", file, ...options];
  execFileSync(process.env.GUNNEL ?? join(ROOT, "build/gunnel"), words, { stdio: "pipe" });
  const bytes = readFileSync(file);
  return new Float32Array(Uint8Array.from(bytes.subarray(10 + bytes.readUInt16LE(8))).buffer);
}

/** What a command prints for a text on each line, as JSON on each line. */
export function nativeLines(words, texts) {
  const program = process.env.GUNNEL ?? join(ROOT, "build/gunnel");
  const lines = execFileSync(program, words, { input: texts.join("\n"), stdio: "pipe" });
  return String(lines)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** The vectors of `gunnel embed`, one after another. */
export function nativeVectors(model, texts, ...options) {
  return nativeLines(["embed", model, ...options], texts).flat();
}

/** The worst difference, as a share of the largest logit. */
export function difference(actual, expected) {
  assert.equal(actual.length, expected.length);
  const largest = expected.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  return expected.reduce((worst, value, at) => Math.max(worst, Math.abs(value - actual[at])), 0) / largest;
}

/** A real GPU's kernels round activations to 8 bits, and a software adapter's do not. */
export const ACROSS_KERNELS = 0.05;

export function assertLogitsMatch(actual, expected, tolerance = 0.005) {
  const error = difference(actual, expected);
  assert.ok(error < tolerance, `the logits differ by ${error} of the largest`);
}
