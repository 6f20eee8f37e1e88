// Holds the loaded model, which goes on working until another is ready to take its place.
import {
  type Backend,
  type Gpu,
  type LoadEvents,
  LoadFailure,
  type LoadSettings,
  type Model,
  type OfferedModel,
  type Source,
} from "./backend.ts";
import { announce, focusMessageBox, onClick } from "./dom.ts";
import { LoadBanner } from "./load-banner.ts";
import { notify } from "./notices.ts";
import type { Settings } from "./settings.ts";
import { titleOf } from "./sources.ts";
import { sentence } from "./words.ts";

// Between the tries of a download that gets no further.
const PAUSES_SECONDS = [1, 2, 4, 8, 15, 30, 30, 30];

export interface Load {
  source: Source;
  title: string;
  settings: LoadSettings;
}

export interface Loaded extends Load {
  model: Model;
  /** Its server has another version than the stored one. */
  isOutdated: boolean;
}

export class Loader extends EventTarget {
  loaded: Loaded | undefined;
  loading: (Load & { stop: AbortController }) | undefined;
  gpu: Gpu | undefined;
  /** Why no model can run here. */
  problem: { text: string; needsKey: boolean } | undefined;
  readonly #backend: Backend;
  readonly #settings: Settings;
  readonly #banner = new LoadBanner();
  #turn: Promise<unknown> = Promise.resolve();
  #work: Promise<unknown> = Promise.resolve();

  constructor(backend: Backend, settings: Settings) {
    super();
    this.#backend = backend;
    this.#settings = settings;
    onClick("cancel-load", () => {
      void this.cancel();
      focusMessageBox();
    });
    onClick("reconnect", this.connect.bind(this));
  }

  get isLoading(): boolean {
    return this.loading !== undefined;
  }

  get hasChoice(): boolean {
    return this.#backend.offered === undefined;
  }

  get offered(): readonly OfferedModel[] {
    return this.#backend.offered?.().models ?? [];
  }

  /** Finds the GPU, and takes up a server's model. */
  async connect(): Promise<void> {
    this.problem = undefined;
    this.#changed();
    try {
      this.gpu = await this.#backend.gpu(this.#settings.loading);
      if (this.#backend.offered) await this.load(this.#backend.offered().preferred);
    } catch (error) {
      this.problem = { text: sentence(error), needsKey: error instanceof LoadFailure && error.obstacle === "key" };
    }
    this.#changed();
  }

  /** Takes the place of any load under way. Gives nothing if it is itself cancelled. */
  async load(source: Source, { update = false } = {}): Promise<Loaded | undefined> {
    this.loading?.stop.abort();
    const load = { source, title: titleOf(source), settings: this.#settings.loading };
    const stop = new AbortController();
    this.loading = { ...load, stop };
    notify("engine");
    this.#changed();
    const result = this.#turn.then(async () => {
      try {
        const loaded = await this.#open(load, update, stop.signal);
        this.#take(loaded);
        announce(`${loaded.title} is ready`);
        return loaded;
      } catch (error) {
        if (stop.signal.aborted) return undefined;
        throw error;
      } finally {
        if (this.loading?.stop === stop) this.loading = undefined;
        this.#banner.hide();
        notify("waiting");
        this.#changed();
      }
    });
    this.#turn = result.catch(() => undefined);
    return result;
  }

  /** Resolves when the load has let go of its files. */
  async cancel(): Promise<void> {
    this.loading?.stop.abort();
    await this.#turn;
  }

  /** Frees the GPU, for a model that does not fit beside this one. */
  async unload(): Promise<void> {
    const model = this.loaded?.model;
    this.loaded = undefined;
    this.#changed();
    await model?.unload().catch(() => undefined);
  }

  /** A model that is replaced stays on the GPU until this work with it has ended. */
  keepUntil(work: Promise<void>): void {
    this.#work = Promise.allSettled([this.#work, work]);
  }

  /** The loaded model, after asking whether it is still the same. */
  async current(): Promise<Loaded> {
    const { loaded } = this;
    if (!loaded) throw new Error("No model is loaded. Choose one, and try again.");
    const model = (await loaded.model.latest?.()) ?? loaded.model;
    if (model === loaded.model) return loaded;
    const latest = { ...loaded, model, title: titleOf(model.name ?? loaded.source) };
    this.#take(latest);
    this.#changed();
    return latest;
  }

  /** A recovery from a lost GPU ends, finished or not, with the reply that it was for. */
  hideRecovery(): void {
    if (!this.isLoading) this.#banner.hide();
  }

  #take(loaded: Loaded): void {
    const previous = this.loaded?.model;
    this.loaded = loaded;
    this.gpu = loaded.model.gpu;
    this.#settings.showDefaults(loaded.model.defaults);
    this.#work.then(() => previous?.unload()).catch(() => undefined);
  }

  async #open(load: Load, update: boolean, signal: AbortSignal): Promise<Loaded> {
    const { source, title, settings } = load;
    let [isOutdated, furthest, failures] = [false, 0, 0];
    const events: LoadEvents = {
      signal,
      onProgress: (progress) => {
        if (progress.loaded > furthest) [furthest, failures] = [progress.loaded, 0];
        this.#banner.showProgress(title, progress, this.isLoading);
      },
      onNotice: ({ kind, message }) => {
        if (kind === "outdated") isOutdated = true;
        // Its remedy is a token, which the page does not take.
        else if (kind === "rate-limited")
          notify("waiting", { text: "The server asks for a pause. The download goes on after it." });
        // The header tells of a software adapter for as long as it is true.
        else if (kind !== "software-adapter") notify(kind === "waiting" ? kind : "engine", { text: sentence(message) });
      },
    };
    announce(`Loading ${title}`);
    for (;;) {
      signal.throwIfAborted();
      events.onProgress({ phase: "open", loaded: 0, total: 0 });
      try {
        const model = await this.#backend.load(source, { ...settings, ...(update && { update }) }, events);
        if (signal.aborted) await model.unload();
        signal.throwIfAborted();
        return { ...load, model, isOutdated };
      } catch (error) {
        const seconds = PAUSES_SECONDS[failures++];
        if (seconds === undefined || !(await this.#isCutDownload(source, error))) throw error;
        this.#banner.showWait(title);
        await pause(seconds, signal);
      }
    }
  }

  // A server that has never answered is more likely a wrong address than a dropped network.
  async #isCutDownload(source: Source, error: unknown): Promise<boolean> {
    if (!(error instanceof LoadFailure) || error.obstacle !== "connection") return false;
    return (await this.#backend.storedModels().catch(() => [])).some((stored) => stored.source === source);
  }

  #changed(): void {
    this.dispatchEvent(new Event("change"));
  }
}

/** Ends early when the network is back, or on `signal`. */
async function pause(seconds: number, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  const over = new AbortController();
  await new Promise((resolve) => {
    setTimeout(resolve, seconds * 1000);
    addEventListener("online", resolve, { signal: over.signal });
    signal.addEventListener("abort", resolve, { signal: over.signal });
  });
  over.abort();
}
