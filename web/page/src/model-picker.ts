// The Models dialog, and the cards of the first screen.
import type { Backend, LocalModel, Source, StoredModel } from "./backend.ts";
import {
  announce,
  button,
  byId,
  element,
  focusMessageBox,
  iconButton,
  keepingFocus,
  onClick,
  onFiles,
  onSubmit,
} from "./dom.ts";
import type { Loader } from "./loader.ts";
import { modelAmong, modelAt, pickedFiles } from "./local-models.ts";
import { ModelSwitch } from "./model-switch.ts";
import { notify } from "./notices.ts";
import type { Settings } from "./settings.ts";
import { flawOf, readable, sourceOf, SUGGESTED, titleOf } from "./sources.ts";
import { askToKeepStorage } from "./storage.ts";
import { isConfirmed } from "./stray-clicks.ts";
import { sentence, sizeText } from "./words.ts";

export class ModelPicker {
  readonly switch: ModelSwitch;
  readonly #dialog = byId("models", HTMLDialogElement);
  readonly #error = byId("models-error", HTMLElement);
  readonly #deletions = new BroadcastChannel("gunnel-deleted-models");
  readonly #backend: Backend;
  readonly #loader: Loader;
  #drawn = "";

  constructor(backend: Backend, loader: Loader, settings: Settings) {
    this.#backend = backend;
    this.#loader = loader;
    this.switch = new ModelSwitch(backend, loader, settings, this.open.bind(this));
    for (const id of ["open-models", "more-models"]) onClick(id, this.open.bind(this));
    onSubmit(byId("source-form", HTMLFormElement), this.#chooseTyped.bind(this));
    this.#offerLocal("files", window.showOpenFilePicker?.bind(window, { multiple: true }));
    this.#offerLocal(
      "folder",
      window.showDirectoryPicker && (async () => [(await window.showDirectoryPicker?.()) ?? []].flat()),
    );
    loader.addEventListener("change", () => void this.#refresh());
    this.#deletions.addEventListener("message", ({ data: source }: MessageEvent<string>) => {
      if (loader.loading?.source !== source) return;
      void loader.cancel();
      notify("load", { text: `${titleOf(source)} was deleted in another tab.` });
    });
    this.#draw([]);
  }

  get isOpen(): boolean {
    return this.#dialog.open;
  }

  open(): void {
    this.#error.textContent = byId("source-error", HTMLElement).textContent = "";
    this.#dialog.showModal();
    void this.#refresh();
  }

  /** `name` stands for the model if `find` finds none. */
  async chooseLocal(name: string, find: () => LocalModel | Promise<LocalModel>): Promise<void> {
    try {
      this.#choose(await find());
    } catch (error) {
      this.#dialog.close();
      this.switch.report(name, error);
    }
  }

  // The browser's own picker gives handles, which open the files again on the next visit.
  #offerLocal(kind: string, pickHandles: (() => Promise<FileSystemHandle[]>) | undefined): void {
    const input = onFiles(`model-${kind}`, (files) => {
      const name = files[0]?.webkitRelativePath.split("/")[0] || (files[0]?.name ?? "");
      return this.chooseLocal(name, () => modelAmong(pickedFiles(files)));
    });
    onClick(`choose-${kind}`, async () => {
      if (!pickHandles) return input.click();
      const handles = await pickHandles().catch((error: Error) => {
        if (error.name !== "AbortError") input.click(); // as in a frame, which may not have handles
        return [];
      });
      if (handles[0]) await this.chooseLocal(handles[0].name, () => modelAt(handles));
    });
  }

  #chooseTyped(): void {
    const typed = byId("source", HTMLInputElement).value;
    const flaw = flawOf(typed);
    byId("source-error", HTMLElement).textContent = flaw ?? "";
    if (!flaw) this.#choose(sourceOf(typed));
  }

  #choose(source: Source): void {
    this.#dialog.close();
    focusMessageBox();
    askToKeepStorage();
    void this.switch.choose(source);
  }

  async #refresh(): Promise<void> {
    // Without storage there is nothing to list, and a load says that it cannot cache.
    this.#draw(await this.#backend.storedModels().catch(() => []));
  }

  async #delete({ source, totalBytes }: StoredModel): Promise<void> {
    const title = titleOf(source);
    const consequence = `To use it on a later visit, you will have to download its ${sizeText(totalBytes)} again.`;
    if (!(await isConfirmed(`Delete ${title}?`, consequence, "Delete"))) return;
    this.#error.textContent = "";
    notify("download");
    this.#deletions.postMessage(source);
    if (this.#loader.loading?.source === source) await this.#loader.cancel();
    try {
      await this.#backend.deleteModel(source);
      announce(`Deleted ${title}`);
    } catch (error) {
      this.#error.textContent = sentence(error);
    }
    await this.#refresh();
    if (!this.#dialog.contains(document.activeElement)) this.#dialog.querySelector<HTMLElement>(".card")?.focus();
  }

  #stateText(source: Source, stored: StoredModel | undefined): string | undefined {
    if (this.#loader.loading?.source === source) return "loading";
    if (this.#loader.loaded?.source === source) return "in use";
    return stored && (stored.complete ? "downloaded" : "resume");
  }

  #card(source: Source, about: string, bytes: number, stored?: StoredModel): HTMLElement {
    const state = this.#stateText(source, stored);
    const size =
      stored?.complete === false
        ? `${sizeText(stored.bytes)} of ${sizeText(stored.totalBytes)}`
        : sizeText(stored?.bytes ?? bytes);
    const choose = () => {
      if (state === "in use" || state === "loading") this.#dialog.close();
      else this.#choose(source);
    };
    return button(
      {
        class: "card",
        "data-key": typeof source === "string" ? source : "local",
        "aria-current": String(state === "in use"),
      },
      choose,
      element("strong", {}, titleOf(source)),
      element("span", { class: "size" }, state ? `${size} · ${state}` : size),
      element("span", { class: "about" }, about),
    );
  }

  #draw(stored: readonly StoredModel[]): void {
    const { loaded, loading } = this.#loader;
    const key = JSON.stringify([stored, loaded?.source, loading?.source]);
    if (key === this.#drawn) return;
    this.#drawn = key;
    const fill = (list: Element, rows: HTMLElement[][]) => {
      keepingFocus(list, () => list.replaceChildren(...rows.map((row) => element("li", {}, ...row))));
    };
    const storedCard = (model: StoredModel) => this.#card(model.source, readable(model.source), model.bytes, model);
    const suggested = () =>
      SUGGESTED.map(({ source, bytes, about }) => [
        this.#card(
          source,
          about,
          bytes,
          stored.find((model) => model.source === source),
        ),
      ]);
    const own = stored.filter((model) => !SUGGESTED.some(({ source }) => source === model.source));
    fill(byId("first-models", HTMLElement), [...own.map((model) => [storedCard(model)]), ...suggested()]);
    fill(byId("suggested-models", HTMLElement), suggested());

    const rows = stored.map((model) => [
      storedCard(model),
      iconButton("delete", `Delete ${titleOf(model.source)}`, () => this.#delete(model), model.source),
    ]);
    if (typeof loaded?.source === "object") {
      const bytes = loaded.source.files.reduce((sum, { size }) => sum + size, 0);
      rows.unshift([this.#card(loaded.source, "Read from this device, and not copied.", bytes)]);
    }
    fill(byId("stored-models", HTMLElement), rows);
    byId("stored-section", HTMLElement).hidden = rows.length === 0;
  }
}
