// Runs every test file in one process, so that they share one browser.
import { readdirSync } from "node:fs";

for (const name of readdirSync(import.meta.dirname).filter((file) => file.endsWith(".test.js")))
  await import(`./${name}`);
