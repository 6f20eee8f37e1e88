// The Models dialog of a server that has several.
import type { Backend, OfferedModel } from "./backend.ts";
import { button, byId, element, focusMessageBox, keepingFocus, onClick } from "./dom.ts";
import type { Loader } from "./loader.ts";
import { notify } from "./notices.ts";
import { errorText, sizeText } from "./words.ts";

export class ServerPicker {
  readonly #dialog = byId("server-models", HTMLDialogElement);
  readonly #backend: Backend;
  readonly #loader: Loader;

  constructor(backend: Backend, loader: Loader) {
    this.#backend = backend;
    this.#loader = loader;
    onClick("open-models", this.#open.bind(this));
  }

  async #open(): Promise<void> {
    this.#draw();
    this.#dialog.showModal();
    // Asking again tells which are loaded now. If the server is gone, the next step says so.
    await this.#backend.gpu({}).then(this.#draw.bind(this), () => undefined);
  }

  async #choose(name: string): Promise<void> {
    this.#dialog.close();
    focusMessageBox();
    notify("load");
    await this.#loader.load(name).catch((error: unknown) => {
      notify("load", { text: `Could not change to ${name}: ${errorText(error)}`, isError: true });
    });
  }

  #card({ name, bytes, context, isLoaded }: OfferedModel): HTMLElement {
    const isInUse = name === this.#loader.loaded?.model.name;
    const state = isLoaded ? "Loaded" : "Loads with your next message";
    return button(
      { class: "card", "data-key": name, "aria-current": String(isInUse) },
      () => this.#choose(name),
      element("strong", {}, name),
      element("span", { class: "size" }, isInUse ? `${sizeText(bytes)} · in use` : sizeText(bytes)),
      element("span", { class: "about" }, `${state}. Its context is ${context.toLocaleString("en")} tokens.`),
    );
  }

  #draw(): void {
    const list = byId("offered-models", HTMLElement);
    const rows = this.#loader.offered.map((model) => element("li", {}, this.#card(model)));
    keepingFocus(list, () => list.replaceChildren(...rows));
  }
}
