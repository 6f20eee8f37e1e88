// Times the npm package, in a page or in Node. `post` takes a name, and text or logits.
export async function measureGunnel({ load }, job, post) {
  const { model, prompt, reply, repetitions, context, tokens, limits, worker } = job;
  const started = performance.now();
  const onNotice = ({ message }) => post("log", message);
  const engine = await load(model, { context, cache: false, limits, worker, onNotice });
  const loadSeconds = (performance.now() - started) / 1000;
  const { samples } = await engine.bench({ promptTokens: prompt, replyTokens: reply, repetitions });
  const { wasmBytes } = await engine.memory();
  if (tokens.length) {
    await post("prefill", await engine.logits(tokens));
    await post("decode", await engine.logits(tokens.slice(0, 1)));
  }
  await engine.dispose();
  return { ...samples, loadSeconds, wasmBytes, adapter: engine.adapter };
}
