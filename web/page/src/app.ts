// Ties the parts together: which chat is open, and the one reply that may be growing.
import type { Backend } from "./backend.ts";
import { runBenchmark } from "./benchmark.ts";
import { addMessage, type Attachment, type Chat, type ChatMessage, newChat, showingVersion, thread } from "./chat.ts";
import { Composer } from "./composer.ts";
import { announce, byId, focusMessageBox, onClick } from "./dom.ts";
import { draftKey, hasUnstoredDrafts } from "./drafts.ts";
import { acceptDrops } from "./drops.ts";
import { Library } from "./library.ts";
import { type Loaded, Loader } from "./loader.ts";
import { endingText } from "./message-view.ts";
import { ModelPicker } from "./model-picker.ts";
import { notify } from "./notices.ts";
import { writeReply } from "./reply.ts";
import { ServerPicker } from "./server-picker.ts";
import { Settings } from "./settings.ts";
import { Sidebar } from "./sidebar.ts";
import { showStatus } from "./status.ts";
import { askToKeepStorage } from "./storage.ts";
import { ignoreStrayClicks } from "./stray-clicks.ts";
import { Transcript } from "./transcript.ts";
import { exportChats } from "./transfer.ts";
import { errorText, speedText } from "./words.ts";

interface Growing {
  chat: Chat;
  reply: ChatMessage;
  stop: AbortController;
}

export class App {
  readonly #settings = new Settings();
  readonly #loader: Loader;
  readonly #picker: ModelPicker | undefined;
  readonly #composer: Composer;
  readonly #library = new Library({
    changed: this.#redraw.bind(this),
    copied: this.#reportCopy.bind(this),
    saveFailed: this.#reportSave.bind(this),
  });
  readonly #sidebar = new Sidebar(this.#library, this.#open.bind(this));
  readonly #transcript = new Transcript({
    retry: (index) => this.#ask(this.#chat.messages[index]?.parent ?? -1),
    edit: (index, content) => {
      const { parent = -1, attachments = [] } = this.#chat.messages[index] ?? {};
      return this.#ask(parent, content, attachments);
    },
    showVersion: this.#showVersion.bind(this),
  });
  #chat = newChat();
  #growing: Growing | undefined;
  #frame: number | undefined;
  #address: string | undefined;
  #hasStarted = false;

  constructor(backend: Backend) {
    this.#loader = new Loader(backend, this.#settings);
    if (this.#loader.hasChoice) this.#picker = new ModelPicker(backend, this.#loader, this.#settings);
    else new ServerPicker(backend, this.#loader);
    this.#composer = new Composer(this.#loader, (content, files) => this.#ask(this.#chat.leaf, content, files));
    this.#loader.addEventListener("change", () => {
      if (!this.#loader.loaded) this.#stop();
      this.#redraw();
    });
    acceptDrops(this.#composer, this.#picker);
    ignoreStrayClicks();
    onClick("open-benchmark", () => {
      const loaded = this.#modelAtHand();
      if (loaded) this.#loader.keepUntil(runBenchmark(loaded));
    });
    onClick("stop", this.#stop.bind(this));
    addEventListener("keydown", ({ key, target, isComposing }) => {
      const isTaken = target instanceof Element && target.closest("dialog, .editor, input") !== null;
      if (key === "Escape" && !isTaken && !isComposing) this.#stop();
    });
    addEventListener("hashchange", this.#openAddress.bind(this));
    addEventListener("beforeunload", (event) => {
      if (this.#library.hasUnsaved || hasUnstoredDrafts()) event.preventDefault();
    });
    document.addEventListener("visibilitychange", () => {
      if (document.hidden && this.#library.hasUnsaved) void this.#library.flush();
    });
  }

  async start(): Promise<void> {
    await this.#library.load().catch((error: unknown) => {
      notify("storage", { text: `Saved chats could not be read: ${errorText(error)}`, isError: true });
    });
    this.#hasStarted = true;
    this.#openAddress();
    await this.#loader.connect();
    await this.#picker?.switch.resumeLastVisit();
  }

  #openAddress(): void {
    if (!this.#hasStarted) return;
    this.#address = location.hash;
    const id = location.hash.slice(1);
    const chat = this.#library.get(id);
    if (id && !chat)
      notify("chats", { text: "This browser has no chat at that address. Import brings chats from another." });
    this.#open(chat);
  }

  #open(chat = newChat(), index?: number): void {
    this.#chat = chat;
    if (index !== undefined) this.#showVersion(index);
    this.#redraw();
    if (index === undefined) this.#transcript.follow();
    else this.#transcript.reveal(index);
    focusMessageBox();
  }

  #showVersion(index: number): void {
    void this.#library.mark(this.#chat, showingVersion(this.#chat, index));
  }

  #stop(): void {
    this.#growing?.stop.abort();
  }

  /** The model, if it is free. If not, the user is told what is missing. */
  #modelAtHand(): Loaded | undefined {
    const { loaded, isLoading, problem } = this.#loader;
    if (loaded && !this.#growing) return loaded;
    if (loaded) notify("busy", { text: "A reply is being written. Wait for it, or stop it." });
    else if (isLoading) notify("busy", { text: "The model is still loading." });
    else if (this.#picker) this.#picker.open();
    else if (problem) void this.#loader.connect();
    else notify("busy", { text: "The server has not answered yet." });
    return undefined;
  }

  /** Starts a reply to `content`, added after message `parent`; without content, to that message itself. */
  #ask(parent: number, content?: string, attachments: Attachment[] = []): boolean {
    const loaded = this.#modelAtHand();
    if (!loaded) return false;
    const chat = this.#chat;
    if (content !== undefined)
      addMessage(chat, { role: "user", content, parent, ...(attachments.length > 0 && { attachments }) });
    const question = content === undefined ? parent : chat.leaf;
    const history = thread(chat, question).map(({ message }) => message);
    const reply: ChatMessage = { role: "assistant", content: "", parent: question, model: loaded.title };
    addMessage(chat, reply);
    askToKeepStorage();
    void this.#library.save([chat]);

    const stop = new AbortController();
    const { system, sampling } = this.#settings;
    const onPiece = () => {
      this.#library.saveSoon(chat);
      this.#frame ??= requestAnimationFrame(this.#redraw.bind(this));
    };
    const current = () => this.#loader.current();
    const written = writeReply(reply, { current, system, history, sampling, signal: stop.signal, onPiece });
    this.#growing = { chat, reply, stop };
    this.#loader.keepUntil(written.then(() => this.#finish(chat, reply)));
    this.#transcript.follow();
    this.#redraw();
    focusMessageBox();
    return true;
  }

  #finish(chat: Chat, reply: ChatMessage): void {
    void this.#library.save([chat]);
    const stopHadFocus = document.activeElement === byId("stop", HTMLElement);
    this.#growing = undefined;
    this.#loader.hideRecovery();
    this.#redraw();
    if (stopHadFocus) focusMessageBox();
    // Once and whole: a live region that grew by the token would be unbearable to listen to.
    if (chat === this.#chat) announce(`${this.#transcript.lastReplyText} ${endingText(reply)}`);
  }

  #reportCopy(chat: Chat): void {
    if (chat === this.#chat) this.#composer.moveTo(draftKey(chat));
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
    const room = this.#picker ? "Delete a downloaded model, or erase deleted chats" : "Delete and erase some chats";
    const cause = isFull ? `the browser's storage is full. ${room}.` : errorText(error);
    const actions = { "Try again": () => this.#library.flush(), Export: exportChats.bind(undefined, this.#library) };
    notify("save", { text: `Not saved, and kept only while this tab is open: ${cause}`, isError: true, actions });
  }

  /** Takes up what another tab wrote, unless this one is writing too, and leaves a chat that is deleted. */
  #followLibrary(): void {
    const growing = this.#growing;
    if (growing && this.#library.get(growing.chat.id)?.deleted) this.#stop();
    if (growing?.chat !== this.#chat) this.#chat = this.#library.get(this.#chat.id) ?? this.#chat;
    const { id, title, deleted } = this.#chat;
    if (!deleted) return;
    this.#chat = newChat();
    notify("chats", {
      text: `“${title}” has been deleted.`,
      actions: { Restore: () => this.#sidebar.trash.restore(id) },
    });
  }

  #redraw(): void {
    if (this.#frame !== undefined) cancelAnimationFrame(this.#frame);
    this.#frame = undefined;
    if (!this.#hasStarted) return;
    this.#followLibrary();
    const [chat, growing] = [this.#chat, this.#growing];
    const isEmpty = chat.messages.length === 0;
    if (!growing && !this.#loader.isLoading) notify("busy");

    showStatus(this.#loader, isEmpty);
    this.#sidebar.show(chat);
    this.#transcript.show(chat, growing?.reply);
    this.#composer.show(draftKey(chat));
    byId("send", HTMLElement).hidden = growing !== undefined;
    byId("stop", HTMLElement).hidden = growing === undefined;
    const speed = (growing?.reply ?? chat.messages[chat.leaf])?.tokensPerSecond;
    byId("speed", HTMLElement).textContent = speed ? speedText(speed) : "";
    this.#showAddress(isEmpty ? "" : `#${chat.id}`);
  }

  // Only when the chat changes, or a redraw could undo an address that the user has just typed.
  #showAddress(hash: string): void {
    if (hash !== this.#address) history.replaceState(null, "", hash || location.pathname + location.search);
    this.#address = hash;
  }
}
