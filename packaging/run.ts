import { execFileSync } from "node:child_process";

/** Runs a program that must succeed, and returns what it printed. */
export function run(program: string, ...words: string[]): string {
  return execFileSync(program, words, { encoding: "utf8", maxBuffer: 1 << 28, stdio: ["ignore", "pipe", "inherit"] });
}
