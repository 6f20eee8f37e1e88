// Measures one engine on one model, as measure.py's /job says, and posts the results back.
import { measureGunnel } from "./gunnel.js";

const post = (name, body) => fetch(`/post/${name}`, { method: "POST", body });

async function gunnel(job) {
  return measureGunnel(await import("/gunnel/index.js"), job, post);
}

async function wllama({ model, prompt, reply, repetitions, context }) {
  // Chromium answers null while its GPU process starts, and wllama would then quietly use the CPU.
  const { describeAdapter } = await import("/gunnel/index.js");
  const adapter = await describeAdapter();
  const { Wllama } = await import("/wllama/index.js");
  const say = (...words) => /offloaded|error/i.test(words.join()) && post("log", words.join(" ").slice(0, 200));
  const logger = { debug: say, log: say, warn: say, error: say };
  const engine = new Wllama({ default: "/wllama/wasm/wllama.wasm" }, { logger });
  const started = performance.now();
  const sizes = { n_ctx: context, n_parallel: 1, n_batch: 512, n_ubatch: 512, n_threads: 4 };
  await engine.loadModelFromUrl(new URL(model, location).href, sizes);
  const loadSeconds = (performance.now() - started) / 1000;
  // It throws on a reply that has a lone byte above 127.
  const logit_bias = Array.from({ length: 128 }, (_, byte) => [131 + byte, -1e4]);
  const settings = { temperature: 0, ignore_eos: true, cache_prompt: false, logit_bias };
  const time = async (text, max_tokens) =>
    (await engine.createCompletion({ prompt: text, max_tokens, ...settings })).timings;
  // A letter is a token, after the BOS and a space.
  const text = "a".repeat(Math.max(prompt - 2, 1));
  await time(text, 4);
  const [prefill, decode] = [[], []];
  while (prefill.length < repetitions) {
    prefill.push((await time(text, 1)).prompt_per_second);
    decode.push((await time("b", reply)).predicted_per_second);
  }
  return { prefill, decode, loadSeconds, adapter };
}

try {
  const job = await (await fetch("/job")).json();
  await post("result", JSON.stringify(await { gunnel, wllama }[job.engine](job)));
} catch (error) {
  await post("result", JSON.stringify({ error: String(error) }));
}
