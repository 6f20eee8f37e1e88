import { copyButton } from "./copy.ts";
import { byId, element } from "./dom.ts";
import type { Loaded } from "./loader.ts";
import { countText, sentence, speedText } from "./words.ts";

function figure(name: string, tokens: number, speed: number): HTMLElement {
  return element(
    "div",
    {},
    element("dt", {}, `${name} ${countText(tokens, "token")}`),
    element("dd", {}, speedText(speed)),
  );
}

/** Opens the benchmark's dialog and runs it. Closing the dialog stops it. */
export async function runBenchmark({ model, title }: Loaded): Promise<void> {
  if (!model.benchmark) return;
  const dialog = byId("benchmark", HTMLDialogElement);
  const output = byId("benchmark-output", HTMLElement);
  const closed = new AbortController();
  dialog.onclose = () => {
    closed.abort();
  };
  const subject = `${title} on ${model.gpu.name}`;
  output.replaceChildren(element("p", {}, `Measuring ${subject}…`), element("progress", { "aria-label": "Measuring" }));
  dialog.showModal();
  try {
    const { promptTokens, prefill, replyTokens, decode } = await model.benchmark(closed.signal);
    closed.signal.throwIfAborted();
    const summary = `${subject}: pp${String(promptTokens)} ${speedText(prefill)}, tg${String(replyTokens)} ${speedText(decode)}`;
    const copy = copyButton("Copy the result", () => summary);
    output.replaceChildren(
      element("dl", {}, figure("Reading", promptTokens, prefill), figure("Writing", replyTokens, decode)),
      element("p", { class: "row" }, element("span", {}, subject), copy),
    );
  } catch (error) {
    if (!closed.signal.aborted) output.replaceChildren(element("p", { class: "failure" }, sentence(error)));
  }
}
