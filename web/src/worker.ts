// The script of the Web Worker that worker_backend.ts starts.
import { browser } from "./browser.js";
import { messageOf } from "./platform.js";
import { Runtime } from "./runtime.js";
import { GunnelError } from "./types.js";
import type { FromWorker, ToWorker } from "./worker_backend.js";

let runtime: Runtime;
let current = new AbortController();

const post = (message: FromWorker) => postMessage(message);
const sender = (kind: Exclude<FromWorker["kind"], "error">) => (value: unknown) => post({ kind, value });

function fail(error: unknown): void {
  post({ kind: "error", code: error instanceof GunnelError ? error.code : "device", message: messageOf(error) });
}

onmessage = ({ data }: MessageEvent<ToWorker>) => {
  if (data.kind === "create") {
    const events = { progress: sender("progress"), notice: sender("notice"), described: sender("described") };
    runtime = new Runtime(browser, data.source, data.options, events);
  } else if (data.kind === "call") {
    current = new AbortController();
    runtime.call(data.name, data.argument, current.signal, sender("item")).then(sender("result"), fail);
  } else if (data.kind === "abort") {
    current.abort();
  } else {
    runtime.close().then(sender("result"), fail);
  }
};
