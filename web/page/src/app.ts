// Ties the parts together: which chat is open, and the one reply that may be growing.
import type { Backend } from "./backend.ts";
import { runBenchmark } from "./benchmark.ts";
import { addMessage, type Chat, type ChatMessage, newChat, showVersion, thread } from "./chat.ts";
import { announce, byId, fitHeight, focusMessageBox, onClick, onSubmit, submitOnEnter } from "./dom.ts";
import { Library } from "./library.ts";
import { type Loaded, Loader } from "./loader.ts";
import { endingText } from "./message-view.ts";
import { ModelPicker } from "./model-picker.ts";
import { notify } from "./notices.ts";
import { writeReply } from "./reply.ts";
import { Settings } from "./settings.ts";
import { exportChats, Sidebar } from "./sidebar.ts";
import { showStatus } from "./status.ts";
import { Transcript } from "./transcript.ts";
import { errorText, speedText } from "./words.ts";

interface Growing {
  chat: Chat;
  reply: ChatMessage;
  stop: AbortController;
  ended: Promise<void>;
}

export class App {
  readonly #field = byId("message", HTMLTextAreaElement);
  readonly #settings = new Settings();
  readonly #loader: Loader;
  readonly #picker: ModelPicker | undefined;
  readonly #library = new Library({
    changed: this.#redraw.bind(this),
    copied: this.#reportCopy.bind(this),
    saveFailed: this.#reportSave.bind(this),
  });
  readonly #sidebar = new Sidebar(this.#library, { open: this.#open.bind(this), delete: this.#delete.bind(this) });
  readonly #transcript = new Transcript({
    retry: (index) => this.#ask(this.#chat.messages[index]?.parent ?? -1),
    edit: (index, content) => this.#ask(this.#chat.messages[index]?.parent ?? -1, content),
    showVersion: (index) => {
      showVersion(this.#chat, index);
      void this.#library.save(this.#chat);
      this.#redraw();
    },
  });
  #chat = newChat();
  #growing: Growing | undefined;
  #frame: number | undefined;

  constructor(backend: Backend) {
    this.#loader = new Loader(backend, this.#settings);
    if (this.#loader.hasChoice) this.#picker = new ModelPicker(backend, this.#loader);
    this.#loader.addEventListener("change", () => {
      if (!this.#loader.loaded) this.#stop();
      this.#redraw();
    });
    onClick("open-benchmark", async () => {
      const loaded = this.#modelAtHand();
      if (loaded) await runBenchmark(loaded);
    });
    this.#wireComposer();
    addEventListener("beforeunload", (event) => {
      if (this.#library.hasUnsaved) event.preventDefault();
    });
    document.addEventListener("visibilitychange", () => {
      if (document.hidden && this.#library.hasUnsaved) void this.#library.flush();
    });
  }

  async start(): Promise<void> {
    const wanted = location.hash.slice(1);
    await this.#library.load().catch((error: unknown) => {
      notify("storage", { text: `Saved chats could not be read: ${errorText(error)}`, isError: true });
    });
    if (this.#chat.messages.length === 0) this.#open(this.#library.get(wanted));
    await this.#loader.start();
  }

  #wireComposer(): void {
    const field = this.#field;
    onSubmit(byId("composer", HTMLFormElement), () => {
      if (!field.value.trim() || !this.#ask(this.#chat.leaf, field.value)) return;
      field.value = "";
      fitHeight(field);
    });
    field.addEventListener("input", () => {
      fitHeight(field);
    });
    submitOnEnter(field);
    onClick("stop", this.#stop.bind(this));
    addEventListener("keydown", ({ key, target, isComposing }) => {
      const isTaken = target instanceof Element && target.closest("dialog, .editor") !== null;
      if (key === "Escape" && !isTaken && !isComposing) this.#stop();
    });
  }

  #open(chat = newChat()): void {
    this.#chat = chat;
    this.#redraw();
    this.#transcript.follow();
    focusMessageBox();
  }

  #stop(): void {
    this.#growing?.stop.abort();
  }

  /** The model, if it is free. If not, the user is told what is missing. */
  #modelAtHand(): Loaded | undefined {
    const { loaded, isLoading } = this.#loader;
    if (loaded && !this.#growing) return loaded;
    if (loaded) notify("busy", { text: "A reply is being written. Wait for it, or stop it." });
    else if (isLoading) notify("busy", { text: "The model is still loading." });
    else if (this.#picker) this.#picker.open();
    else notify("busy", { text: "The server has not answered yet." });
    return undefined;
  }

  /** Starts a reply to `question`, added after message `parent`; without a question, to that message itself. */
  #ask(parent: number, question?: string): boolean {
    const loaded = this.#modelAtHand();
    if (!loaded) return false;
    const chat = this.#chat;
    if (question === undefined) chat.leaf = parent;
    else addMessage(chat, { role: "user", content: question, parent });
    const history = thread(chat).map(({ message }) => message);
    const reply: ChatMessage = { role: "assistant", content: "", parent: chat.leaf, model: loaded.title };
    addMessage(chat, reply);
    void this.#library.save(chat);

    const stop = new AbortController();
    const { system, sampling } = this.#settings;
    const onPiece = () => {
      this.#library.saveSoon(chat);
      this.#frame ??= requestAnimationFrame(this.#redraw.bind(this));
    };
    const written = writeReply(reply, { model: loaded.model, system, history, sampling, signal: stop.signal, onPiece });
    this.#growing = { chat, reply, stop, ended: written.then(() => this.#finish(chat, reply)) };
    this.#transcript.follow();
    this.#redraw();
    focusMessageBox();
    return true;
  }

  async #finish(chat: Chat, reply: ChatMessage): Promise<void> {
    const saved = this.#library.save(chat);
    const stopHadFocus = document.activeElement === byId("stop", HTMLElement);
    this.#growing = undefined;
    this.#loader.hideRecovery();
    this.#redraw();
    if (stopHadFocus) focusMessageBox();
    // Once and whole: a live region that grew by the token would be unbearable to listen to.
    if (chat === this.#chat) announce(`${this.#transcript.lastReplyText} ${endingText(reply)}`);
    await saved;
  }

  async #delete(chat: Chat): Promise<void> {
    if (this.#growing?.chat === chat) {
      this.#stop();
      await this.#growing.ended;
    }
    const undo = async () => {
      notify("chats");
      await this.#library.save(chat);
      this.#open(chat);
    };
    try {
      if (!(await this.#library.delete(chat))) throw new Error("another tab has just changed it");
      if (chat.id === this.#chat.id) this.#open();
      notify("chats", { text: `Deleted “${chat.title}”.`, actions: { Undo: undo } });
    } catch (error) {
      notify("chats", { text: `Did not delete “${chat.title}”: ${errorText(error)}`, isError: true });
    }
  }

  #reportCopy(chat: Chat): void {
    notify("chats", {
      text: `Another tab changed this chat too. Both versions are kept; this one is “${chat.title}”.`,
    });
  }

  #reportSave(error?: unknown): void {
    if (error === undefined) {
      notify("save");
      return;
    }
    const isFull = error instanceof DOMException && error.name === "QuotaExceededError";
    const cause = isFull ? "the browser's storage is full. Delete a downloaded model to make room." : errorText(error);
    const actions = { "Try again": () => this.#library.flush(), Export: exportChats.bind(undefined, this.#library) };
    notify("save", { text: `Not saved, and kept only while this tab is open: ${cause}`, isError: true, actions });
  }

  #redraw(): void {
    if (this.#frame !== undefined) cancelAnimationFrame(this.#frame);
    this.#frame = undefined;
    const growing = this.#growing;
    // Takes up what another tab wrote, unless this one is writing too.
    if (growing?.chat !== this.#chat) this.#chat = this.#library.get(this.#chat.id) ?? this.#chat;
    const chat = this.#chat;
    const isEmpty = chat.messages.length === 0;
    if (!growing && !this.#loader.isLoading) notify("busy");

    showStatus(this.#loader, isEmpty);
    this.#sidebar.show(chat);
    this.#transcript.show(chat, growing?.reply);
    byId("send", HTMLElement).hidden = growing !== undefined;
    byId("stop", HTMLElement).hidden = growing === undefined;
    const speed = (growing?.reply ?? chat.messages[chat.leaf])?.tokensPerSecond;
    byId("speed", HTMLElement).textContent = speed ? speedText(speed) : "";
    const hash = isEmpty ? "" : `#${chat.id}`;
    if (location.hash !== hash) history.replaceState(null, "", hash || location.pathname + location.search);
  }
}
