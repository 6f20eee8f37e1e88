// Goes from one model to another, and offers a way on from whatever stops that.
import { type Backend, LoadFailure, type Source } from "./backend.ts";
import { byId } from "./dom.ts";
import { hasCrashed, lastModel, markingCrash, rememberModel } from "./last-visit.ts";
import type { Loaded, Loader } from "./loader.ts";
import { isReadable, mayRead, modelAt } from "./local-models.ts";
import { type Notice, notify } from "./notices.ts";
import type { Settings } from "./settings.ts";
import { hubPageOf, titleOf } from "./sources.ts";
import { recall, remember } from "./storage.ts";
import { errorText, sizeText } from "./words.ts";

type Actions = NonNullable<Notice["actions"]>;

export class ModelSwitch {
  readonly #backend: Backend;
  readonly #loader: Loader;
  readonly #settings: Settings;
  readonly #openDialog: () => void;
  /** Taken off the GPU to make room for a model that has not loaded yet. */
  #unloaded: Loaded | undefined;

  constructor(backend: Backend, loader: Loader, settings: Settings, openDialog: () => void) {
    this.#backend = backend;
    this.#loader = loader;
    this.#settings = settings;
    this.#openDialog = openDialog;
    byId("settings", HTMLDialogElement).addEventListener("close", this.#offerReload.bind(this));
  }

  /** Loads the model of the last visit if that needs no download, and offers what was left unfinished. */
  async resumeLastVisit(): Promise<void> {
    const [last, stored] = await Promise.all([lastModel(), this.#backend.storedModels().catch(() => [])]);
    if (!this.#loader.gpu || this.#loader.loaded || this.#loader.isLoading) return;
    const partial = stored.find(({ source, complete }) => !complete && source === recall("download"));
    if (partial) {
      const text = `${titleOf(partial.source)} is partly downloaded: ${sizeText(partial.bytes)} of ${sizeText(partial.totalBytes)}.`;
      notify("download", { text, actions: { Resume: () => this.choose(partial.source) } });
    }
    if (typeof last === "object") await this.#reopen(last.title, last.handles);
    else if (last && stored.some(({ source, complete }) => complete && source === last)) await this.#loadUnasked(last);
  }

  async choose(source: Source, options?: { update: boolean }): Promise<void> {
    notify("download");
    remember("download", typeof source === "string" ? source : "");
    await this.#load(source, options);
  }

  /** Tells why a model did not load. Without `source`, there is nothing to try again. */
  report(title: string, error: unknown, source?: Source, options?: { update: boolean }): void {
    const obstacle = error instanceof LoadFailure ? error.obstacle : "server";
    const [actions, { loaded }, unloaded]: [Actions, Loader, Loaded?] = [{}, this.#loader, this.#unloaded];
    const page = typeof source === "string" && obstacle === "access" && hubPageOf(source);
    if (page) actions["Open its page"] = () => open(page, "_blank", "noopener,noreferrer");
    if (source && obstacle === "memory" && loaded)
      actions[`Unload ${loaded.title} and try again`] = () => this.#makeRoomFor(source, options);
    else if (source && obstacle !== "choice" && obstacle !== "access")
      actions["Try again"] = () => this.choose(source, options);
    actions["Models"] = this.#openDialog;
    if (unloaded && !loaded) actions[`Back to ${unloaded.title}`] = () => this.choose(unloaded.source);
    notify("load", { text: `Could not load ${title}: ${errorText(error)}`, isError: true, actions });
  }

  async #load(source: Source, options?: { update: boolean }): Promise<void> {
    for (const topic of ["load", "reload", "update"]) notify(topic);
    try {
      const loaded = await this.#loader.load(source, options);
      if (!loaded) return;
      this.#unloaded = undefined;
      remember("starting", "");
      this.#offerReload();
      if (loaded.isOutdated) {
        const text = `${loaded.title} has changed on its server. The stored copy is in use, and stays until a new one is whole.`;
        notify("update", { text, actions: { "Download the new one": () => this.choose(source, { update: true }) } });
      }
      await rememberModel(source);
    } catch (error) {
      this.report(titleOf(source), error, source, options);
    }
  }

  async #loadUnasked(source: Source): Promise<void> {
    if (!(await hasCrashed())) return markingCrash(() => this.#load(source));
    const text = `The tab crashed while ${titleOf(source)} was loading. A smaller context, in Settings, needs less memory.`;
    notify("load", { text, actions: { "Load it": () => this.choose(source) } });
  }

  async #reopen(title: string, handles: FileSystemHandle[] | undefined): Promise<void> {
    const askToChoose = (cause: string) => {
      notify("load", { text: `${title} ${cause}, so it must be chosen again.`, actions: { Models: this.#openDialog } });
    };
    if (!handles) return askToChoose("is on this device, and the browser does not keep track of it");
    const openWith = async (load: (source: Source) => Promise<void>) => {
      const model = await modelAt(handles).catch(() => undefined);
      if (model) await load(model);
      else askToChoose("has been moved or deleted, or may not be read");
    };
    if (await isReadable(handles)) return openWith(this.#loadUnasked.bind(this));
    const ask = () => mayRead(handles).then(() => openWith(this.choose.bind(this)));
    notify("load", { text: `The browser asks before it reads ${title} again.`, actions: { [`Open ${title}`]: ask } });
  }

  async #makeRoomFor(source: Source, options?: { update: boolean }): Promise<void> {
    this.#unloaded = this.#loader.loaded;
    await this.#loader.unload();
    await this.choose(source, options);
  }

  #offerReload(): void {
    const load = this.#loader.loading ?? this.#loader.loaded;
    if (!load || JSON.stringify(load.settings) === JSON.stringify(this.#settings.loading)) return notify("reload");
    const actions = { Reload: () => this.#load(load.source) };
    notify("reload", { text: "These settings apply once the model is loaded again.", actions });
  }
}
