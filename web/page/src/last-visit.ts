// Which model to load on the next visit. It changes only when another has loaded.
import type { Source } from "./backend.ts";
import { sourceOf } from "./sources.ts";
import { recall, recallValue, remember, rememberValue } from "./storage.ts";

const LOCK = "gunnel-loading";

export type LastModel = string | { title: string; handles: FileSystemHandle[] | undefined };

export async function rememberModel(source: Source): Promise<void> {
  const local = typeof source === "string" ? undefined : source;
  remember("local-model", local?.title ?? "");
  remember("model", typeof source === "string" ? source : "");
  if (!(await rememberValue("local-model", local?.handles))) await rememberValue("local-model");
}

export async function lastModel(): Promise<LastModel | undefined> {
  const [source, title] = [recall("model"), recall("local-model")];
  if (source) return sourceOf(source); // release 0.1.0 stored it as it was typed
  if (title) return { title, handles: (await recallValue("local-model")) as FileSystemHandle[] | undefined };
  return undefined;
}

/** Leaves a mark if the tab crashes during `load`. A reload or a close does not. */
export async function markingCrash(load: () => Promise<void>): Promise<void> {
  const unmark = () => void remember("starting", "");
  await navigator.locks.request(LOCK, { mode: "shared" }, async () => {
    remember("starting", "yes");
    addEventListener("pagehide", unmark);
    await load().finally(unmark);
    removeEventListener("pagehide", unmark);
  });
}

/** A model that crashes the tab must not load itself again. */
export async function hasCrashed(): Promise<boolean> {
  if (!recall("starting")) return false;
  const { held = [] } = await navigator.locks.query();
  return !held.some(({ name }) => name === LOCK) && recall("starting") !== "";
}
