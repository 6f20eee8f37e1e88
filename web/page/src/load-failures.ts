// The package's messages speak to programmers. These speak of what the page has.
import type { GunnelError } from "gunnel";
import { LoadFailure, type Source } from "./backend.ts";
import { durationText } from "./words.ts";

const TERMS: [RegExp, string][] = [
  [/\(quant: "q4_0"\)/, "(Float weights, in Settings)"],
  [/the option quant/, "Float weights, in Settings,"],
  [/(; |, or )[^;]*\b(embeddings|completions)\.create.*/, "; choose a model with “Instruct” or “Chat” in its name"],
];

export function inPageTerms(message: string): string {
  return TERMS.reduce((text, [pattern, words]) => text.replace(pattern, words), message);
}

function explainDownload(message: string, source: string): LoadFailure | undefined {
  const host = source.startsWith("hf:") ? "Hugging Face" : new URL(source).host;
  const status = Number(/HTTP (\d{3})/.exec(message)?.[1]);
  const absent = /the Hub has no (\S+);/.exec(message)?.[1];
  if (absent) return new LoadFailure("choice", `Hugging Face has no public model named ${absent}. Check the name.`);
  if (status === 401 || status === 403) {
    const remedy = "Download it where you are signed in, then choose its files here.";
    return new LoadFailure("access", `it is gated or private, and this page cannot sign in to ${host}. ${remedy}`);
  }
  const wait = /load again in (\d+) s/.exec(message)?.[1];
  if (wait)
    return new LoadFailure(
      "server",
      `${host} limits how often it is asked. Try again in ${durationText(Number(wait))}.`,
    );
  if (status >= 500 || status === 408)
    return new LoadFailure("server", `${host} is busy or out of order (HTTP ${String(status)}). Try again later.`);
  if (/config\.json: no such file|no such file; check the path/.test(message))
    return new LoadFailure(
      "choice",
      `${host} has no model at that address. Give that of a GGUF file or a model's folder.`,
    );
  if (!/cannot be downloaded|cannot look up/.test(message)) return undefined;
  const remedy = source.startsWith("hf:")
    ? "Check the connection, and try again."
    : "Check the connection and the address. If it opens in a tab, its server does not let pages read it: " +
      "download the model, then choose its files here.";
  return new LoadFailure("connection", `${host} could not be reached. ${remedy}`);
}

export function explainFailure({ code, message }: GunnelError, source: Source): LoadFailure {
  if (message.includes("gunnel.wasm") || message.startsWith("the worker failed"))
    return new LoadFailure("server", "a part of this page did not arrive. Check the connection, and try again.");
  const explained = code === "io" && typeof source === "string" ? explainDownload(message, source) : undefined;
  if (explained) return explained;
  if (code === "memory" || code === "device") return new LoadFailure("memory", inPageTerms(message));
  return new LoadFailure(message.includes("load it again") ? "server" : "choice", inPageTerms(message));
}
