// The form in index.html is the list of settings and their limits. Each is stored under a key of its own, so that
// neither two tabs nor two releases overwrite what the other knows.
import { type LoadSettings, type Sampling, SAMPLING_KEYS } from "./backend.ts";
import { byId, onClick } from "./dom.ts";
import { notify } from "./notices.ts";
import { recall, remember } from "./storage.ts";

type Field = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

export class Settings {
  readonly #form = byId("settings-form", HTMLFormElement);
  readonly #fields = [...this.#form.querySelectorAll<Field>("[name]")];
  readonly #values = new Map<string, string>();

  constructor() {
    for (const field of this.#fields) {
      this.#restore(field);
      field.addEventListener("input", () => {
        if (field.validity.valid) this.#store(field);
      });
    }
    addEventListener("storage", ({ key }) => {
      for (const field of this.#fields) if (key === `gunnel.${field.name}`) this.#restore(field);
    });
    const dialog = byId("settings", HTMLDialogElement);
    dialog.addEventListener("cancel", (event) => {
      if (!this.#form.reportValidity()) event.preventDefault();
    });
    onClick("open-settings", () => {
      for (const field of this.#fields) field.value = this.#value(field.name);
      dialog.showModal();
    });
    onClick("reset-settings", () => {
      for (const field of this.#fields.filter(({ name }) => name !== "system")) {
        field.value = "";
        this.#store(field);
      }
    });
  }

  get system(): string {
    return this.#value("system").trim();
  }

  get sampling(): Sampling {
    return Object.fromEntries(
      SAMPLING_KEYS.filter((key) => this.#value(key)).map((key) => [key, Number(this.#value(key))]),
    );
  }

  get loading(): LoadSettings {
    const [context, quant] = [this.#value("context"), this.#value("quant")];
    return {
      ...(context && { context: Number(context) }),
      ...((quant === "q8_0" || quant === "q4_0") && { quant }),
      ...(this.#value("power") && { powerPreference: "low-power" }),
    };
  }

  showDefaults(defaults: Sampling & { context: number }): void {
    for (const [name, value] of Object.entries(defaults)) {
      this.#form.querySelector(`[name="${name}"]`)?.setAttribute("placeholder", String(Number(value.toFixed(3))));
    }
  }

  #value(name: string): string {
    return this.#values.get(name) ?? "";
  }

  #restore(field: Field): void {
    field.value = recall(field.name);
    if (!field.validity.valid) field.value = "";
    this.#apply(field);
  }

  #store(field: Field): void {
    this.#apply(field);
    if (remember(field.name, field.value)) return;
    notify("settings", { text: "The browser refused to store the settings, so they last until this tab closes." });
  }

  #apply(field: Field): void {
    this.#values.set(field.name, field.value);
    if (field.name === "theme") document.documentElement.dataset["theme"] = field.value;
  }
}
