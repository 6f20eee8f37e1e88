import type { Backend, Source, StoredModel } from "./backend.ts";
import {
  announce,
  button,
  byId,
  element,
  iconButton,
  keepingFocus,
  onClick,
  onSubmit,
  focusMessageBox,
} from "./dom.ts";
import type { Loader } from "./loader.ts";
import { droppedFiles, sourceOf, SUGGESTED, titleOf } from "./sources.ts";
import { sentence, sizeText } from "./words.ts";

function storedText({ complete, bytes, totalBytes }: StoredModel): string {
  return complete ? `${sizeText(bytes)} · downloaded` : `${sizeText(bytes)} of ${sizeText(totalBytes)} · resume`;
}

export class ModelPicker {
  readonly #dialog = byId("models", HTMLDialogElement);
  readonly #backend: Backend;
  readonly #loader: Loader;

  constructor(backend: Backend, loader: Loader) {
    this.#backend = backend;
    this.#loader = loader;
    for (const id of ["open-models", "more-models"]) onClick(id, this.open.bind(this));
    onSubmit(byId("source-form", HTMLFormElement), () => {
      this.#choose(sourceOf(byId("source", HTMLInputElement).value));
    });
    for (const kind of ["files", "folder"]) {
      const input = byId(`model-${kind}`, HTMLInputElement);
      onClick(`choose-${kind}`, input.click.bind(input));
      input.addEventListener("change", () => {
        this.#choose([...(input.files ?? [])].filter((file) => file.webkitRelativePath.split("/").length <= 2));
        input.value = "";
      });
    }
    this.#acceptDrops();
    loader.addEventListener("change", () => void this.#refresh());
    this.#draw([]);
  }

  open(): void {
    this.#dialog.showModal();
    void this.#refresh();
  }

  #choose(source: Source): void {
    if (source.length === 0) return;
    this.#dialog.close();
    focusMessageBox();
    // Models can fill the origin's quota, and a browser short of space would otherwise clear the chats with them.
    if (isSecureContext) void navigator.storage.persist();
    void this.#loader.load(source);
  }

  #acceptDrops(): void {
    const hasFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files") ?? false;
    addEventListener("dragover", (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      document.body.classList.add("dropping");
    });
    addEventListener("dragleave", (event) => {
      if (!event.relatedTarget) document.body.classList.remove("dropping");
    });
    addEventListener("drop", (event) => {
      document.body.classList.remove("dropping");
      if (!event.dataTransfer || !hasFiles(event)) return;
      event.preventDefault();
      droppedFiles(event.dataTransfer).then(this.#choose.bind(this), this.#report.bind(this));
    });
  }

  async #refresh(): Promise<void> {
    // Without storage there is nothing to list, and a load says that it cannot cache.
    this.#draw(await this.#backend.storedModels().catch(() => []));
  }

  async #delete(source: string): Promise<void> {
    byId("models-error", HTMLElement).textContent = "";
    await this.#backend.deleteModel(source).then(() => {
      announce(`Deleted ${titleOf(source)}`);
    }, this.#report.bind(this));
    await this.#refresh();
  }

  #report(error: unknown): void {
    this.#dialog.showModal();
    byId("models-error", HTMLElement).textContent = sentence(error);
  }

  #card(source: string, size: string, about: string): HTMLElement {
    const inUse = this.#loader.loaded?.source === source;
    const choose = () => {
      if (inUse) this.#dialog.close();
      else this.#choose(source);
    };
    return button(
      { class: "card", "data-key": source, "aria-current": String(inUse) },
      choose,
      element("strong", {}, titleOf(source)),
      element("span", { class: "size" }, inUse ? "in use" : size),
      element("span", { class: "about" }, about),
    );
  }

  #draw(stored: readonly StoredModel[]): void {
    for (const list of document.querySelectorAll(".suggested")) {
      const cards = SUGGESTED.map(({ source, bytes, about }) => {
        const copy = stored.find((model) => model.source === source);
        return element("li", {}, this.#card(source, copy ? storedText(copy) : sizeText(bytes), about));
      });
      keepingFocus(list, () => {
        list.replaceChildren(...cards);
      });
    }
    const list = byId("stored-models", HTMLElement);
    const rows = stored.map((model) =>
      element(
        "li",
        {},
        this.#card(model.source, storedText(model), model.source),
        iconButton("delete", `Delete ${titleOf(model.source)}`, () => this.#delete(model.source)),
      ),
    );
    keepingFocus(list, () => {
      list.replaceChildren(...rows);
    });
    byId("stored-section", HTMLElement).hidden = stored.length === 0;
  }
}
