// Holds the one loaded model, and shows a load's progress.
import type { Backend, Gpu, LoadProgress, Model, Source } from "./backend.ts";
import { announce, byId, onClick, focusMessageBox } from "./dom.ts";
import { notify } from "./notices.ts";
import { Rate } from "./rate.ts";
import { recall, remember, type Settings } from "./settings.ts";
import { titleOf } from "./sources.ts";
import { durationText, errorText, sentence, sizeText } from "./words.ts";

const PHASES = { open: "Opening", download: "Downloading", read: "Loading", compile: "Preparing", ready: "Preparing" };

export interface Loaded {
  model: Model;
  source: Source;
  title: string;
}

export class Loader extends EventTarget {
  loaded: Loaded | undefined;
  gpu: Gpu | undefined;
  /** Why no model can run here. */
  problem: string | undefined;
  readonly #backend: Backend;
  readonly #settings: Settings;
  #loading: AbortController | undefined;
  #turn = Promise.resolve();
  #loadedWith = "";

  constructor(backend: Backend, settings: Settings) {
    super();
    this.#backend = backend;
    this.#settings = settings;
    onClick("cancel-load", () => {
      this.#loading?.abort();
      focusMessageBox();
    });
    byId("settings", HTMLDialogElement).addEventListener("close", () => {
      const source = this.loaded?.source;
      if (!source || this.#loadedWith === JSON.stringify(settings.loading)) notify("reload");
      else
        notify("reload", {
          text: "These settings apply once the model is loaded again.",
          actions: { Reload: () => this.load(source) },
        });
    });
  }

  get isLoading(): boolean {
    return this.#loading !== undefined;
  }

  get hasChoice(): boolean {
    return this.#backend.onlyModel === undefined;
  }

  /** Finds the GPU, and loads the only model, or that of the last visit if that needs no download. */
  async start(): Promise<void> {
    try {
      this.gpu = await this.#backend.gpu(this.#settings.loading);
    } catch (error) {
      this.problem = sentence(error);
    }
    this.#changed();
    const stored = await this.#backend.storedModels().catch(() => []);
    const last = stored.find(({ source, complete }) => complete && source === recall("model"));
    const source = this.#backend.onlyModel?.() ?? last?.source;
    if (source && this.gpu && !this.loaded && !this.isLoading) await this.load(source);
  }

  /** Takes the place of the model, and of any load under way. */
  async load(source: Source): Promise<void> {
    this.#loading?.abort();
    const loading = (this.#loading = new AbortController());
    const previous = this.loaded;
    this.loaded = undefined;
    for (const topic of ["load", "reload", "engine"]) notify(topic);
    this.#changed();
    // The GPU may not hold two models, so each load waits until the one before has let go.
    this.#turn = this.#turn.then(async () => {
      await previous?.model.unload().catch(() => undefined);
      await this.#open(source, loading.signal, previous);
      if (this.#loading === loading) this.#loading = undefined;
      byId("loading", HTMLElement).hidden = true;
      notify("waiting");
      this.#changed();
    });
    await this.#turn;
  }

  /** A recovery from a lost GPU ends, finished or not, with the reply that it was for. */
  hideRecovery(): void {
    if (!this.isLoading) byId("loading", HTMLElement).hidden = true;
  }

  async #open(source: Source, signal: AbortSignal, previous: Loaded | undefined): Promise<void> {
    const title = titleOf(source);
    const settings = this.#settings.loading;
    const rates = { download: new Rate(8), read: new Rate(8) }; // a resumed download begins with a fast read
    const onProgress = (progress: LoadProgress) => {
      const { phase, loaded } = progress;
      this.#showProgress(
        title,
        progress,
        phase === "download" || phase === "read" ? rates[phase].add(loaded) : undefined,
      );
    };
    onProgress({ phase: "open", loaded: 0, total: 0 });
    announce(`Loading ${title}`);
    remember("model", ""); // a model that crashes the tab must not load itself again
    try {
      const model = await this.#backend.load(source, settings, { signal, onProgress, onNotice: showNotice });
      if (signal.aborted) await model.unload();
      signal.throwIfAborted();
      this.loaded = { model, source, title };
      this.gpu = model.gpu;
      this.#loadedWith = JSON.stringify(settings);
      this.#settings.showDefaults({ ...model.defaults, context: model.context });
      if (typeof source === "string") remember("model", source);
      announce(`${title} is ready`);
    } catch (error) {
      if (signal.aborted) return;
      const text = `Could not load ${title}: ${errorText(error)}`;
      const back = previous &&
        previous.source !== source && { [`Back to ${previous.title}`]: () => this.load(previous.source) };
      notify("load", { text, isError: true, actions: { "Try again": () => this.load(source), ...back } });
    }
  }

  #showProgress(title: string, { phase, loaded, total }: LoadProgress, bytesPerSecond: number | undefined): void {
    const moving = (phase === "download" || phase === "read") && total > 0;
    const details = moving ? [`${sizeText(loaded)} of ${sizeText(total)}`] : [];
    if (moving && bytesPerSecond) {
      details.push(`${sizeText(bytesPerSecond)}/s`, `${durationText((total - loaded) / bytesPerSecond)} left`);
    }
    byId("loading", HTMLElement).hidden = phase === "ready";
    byId("cancel-load", HTMLElement).hidden = !this.isLoading;
    byId("loading-title", HTMLElement).textContent = `${PHASES[phase]} ${title}`;
    byId("loading-details", HTMLElement).textContent = details.join(" · ");
    const bar = byId("loading-bar", HTMLProgressElement);
    if (moving) bar.value = loaded / total;
    else bar.removeAttribute("value");
  }

  #changed(): void {
    this.dispatchEvent(new Event("change"));
  }
}

function showNotice({ kind, message }: { kind: string; message: string }): void {
  if (kind === "software-adapter") return; // the header says so for as long as it is true
  notify(kind === "waiting" ? kind : "engine", { text: sentence(message) });
}
