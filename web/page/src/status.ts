// The header and the welcome screen, which follow the loader.
import { byId } from "./dom.ts";
import type { Loader } from "./loader.ts";

export function showStatus(
  { loaded, gpu, problem, isLoading, hasChoice, offered }: Loader,
  isChatEmpty: boolean,
): void {
  const absent = hasChoice ? "Choose a model" : "No model";
  const isOnItsWay = isLoading || (!hasChoice && !gpu && !problem);
  byId("open-models", HTMLButtonElement).disabled = !hasChoice && offered.length < 2;
  byId("model-name", HTMLElement).textContent = loaded?.title ?? (isOnItsWay ? "Loading…" : absent);
  byId("gpu", HTMLElement).textContent = gpu?.name ?? (problem && hasChoice ? "No WebGPU" : "");
  byId("software", HTMLElement).hidden = !gpu?.software;
  byId("problem-text", HTMLElement).textContent = problem?.text ?? "";
  byId("reconnect", HTMLElement).textContent = problem?.needsKey ? "Enter the key" : "Try again";
  const hasModel = loaded !== undefined || isLoading;
  byId("problem", HTMLElement).hidden = !problem || hasModel;
  byId("welcome", HTMLElement).hidden = !isChatEmpty || hasModel || problem !== undefined;
  byId("greeting", HTMLElement).hidden = !isChatEmpty || !hasModel;
}
