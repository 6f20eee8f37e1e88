// The schemas that the native tests use, and Python's jsonschema as their judge.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./harness.js";

const short = JSON.parse(readFileSync(join(ROOT, "tests/oracle/schemas.json"))).filter((item) => item.short);

/** A model that writes at random ends each of these soon. */
export const SCHEMAS = short.map(({ schema }) => schema);
export const TOOLS = short
  .slice(0, 2)
  .map(({ name, schema }) => ({ type: "function", function: { name, parameters: schema, strict: true } }));

const VALIDATE = `
import json, sys, jsonschema
for text, schema in json.load(sys.stdin.buffer):
    jsonschema.validate(json.loads(text), schema)`;

/** Takes pairs of a JSON text and its schema. */
export function assertValid(pairs) {
  execFileSync("python", ["-c", VALIDATE], { input: JSON.stringify(pairs) });
}
