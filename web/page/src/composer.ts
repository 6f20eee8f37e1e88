// The message box with its attachments, which shows the open chat's draft.
import { attachmentView } from "./attachment-view.ts";
import { isPicture, readAttachment } from "./attachments.ts";
import type { Attachment } from "./chat.ts";
import { announce, byId, fitHeight, focusMessageBox, onClick, onFiles, onSubmit, submitOnEnter } from "./dom.ts";
import { draftFiles, draftText, keepDraftFiles, keepDraftText } from "./drafts.ts";
import type { Loader } from "./loader.ts";
import { notify } from "./notices.ts";
import { errorText } from "./words.ts";

const MOST_ATTACHMENTS = 20;

/** Returns false where no reply can start now. */
export type Send = (content: string, attachments: Attachment[]) => boolean;

export class Composer {
  readonly #field = byId("message", HTMLTextAreaElement);
  readonly #loader: Loader;
  readonly #send: Send;
  #key = "";
  #wasTyped = false;
  #files: Attachment[] = [];
  // Files are read one after another, and a message waits for those that are on their way.
  #reading = Promise.resolve();
  #unread = 0;

  constructor(loader: Loader, send: Send) {
    this.#loader = loader;
    this.#send = send;
    const field = this.#field;
    onSubmit(byId("composer", HTMLFormElement), this.#submit.bind(this));
    submitOnEnter(field);
    field.addEventListener("input", () => {
      this.#wasTyped = true;
      this.#keepText();
    });
    addEventListener("pagehide", this.#leave.bind(this));
    field.addEventListener("paste", (event) => {
      const files = [...(event.clipboardData?.files ?? [])];
      // Spreadsheets and word processors put a picture of the text beside it.
      const isText = event.clipboardData?.types.includes("text/html") && event.clipboardData.getData("text/plain");
      if (files.length === 0 || isText) return;
      event.preventDefault();
      this.attach(files);
    });
    const input = onFiles("attach-files", this.attach.bind(this));
    onClick("attach", input.click.bind(input));
  }

  /** Turns to the draft of that key. */
  show(key: string): void {
    if (key === this.#key) return;
    this.#leave();
    const typedEarly = this.#key ? "" : this.#field.value; // while the chats were being read
    this.#key = key;
    this.#field.value = draftText(key) + typedEarly;
    this.#keepText();
    this.#showFiles([]);
    notify("attach");
    this.#inTurn(async () => {
      const files = await draftFiles(key);
      if (key === this.#key) this.#showFiles(files);
    });
  }

  /** The draft on show goes on under another key. */
  moveTo(key: string): void {
    this.#key = key;
    this.#keepText();
    void keepDraftFiles(key, this.#files);
  }

  attach(files: readonly File[]): void {
    const key = this.#key;
    notify("attach");
    this.#inTurn(async () => {
      const refusals = [];
      const attached = [...(await draftFiles(key))];
      if (files.some(isPicture)) await this.#loader.current().catch(() => undefined);
      for (const file of files) {
        if (attached.length === MOST_ATTACHMENTS) {
          refusals.push(`A message takes ${String(MOST_ATTACHMENTS)} files at most. Send the rest with the next.`);
          break;
        }
        try {
          if (isPicture(file) && this.#blindness) throw new Error(this.#blindness);
          attached.push(await readAttachment(file));
          announce(`Attached ${file.name}`);
        } catch (error) {
          if (refusals.length < 3) refusals.push(`Could not attach ${file.name}: ${errorText(error)}`);
        }
      }
      await keepDraftFiles(key, attached);
      if (key === this.#key) this.#showFiles(attached);
      if (refusals.length > 0) notify("attach", { text: refusals.join(" "), isError: true });
    });
    focusMessageBox();
  }

  get #blindness(): string | undefined {
    const { loaded } = this.#loader;
    return loaded && !loaded.model.seesPictures
      ? `${loaded.title} cannot see pictures. It reads text files.`
      : undefined;
  }

  #inTurn(job: () => Promise<void>): void {
    this.#unread++;
    this.#reading = this.#reading.then(job).finally(() => this.#unread--);
  }

  async #submit(): Promise<void> {
    const key = this.#key;
    if (this.#unread > 0) await this.#reading;
    const [content, files] = [this.#field.value, this.#files];
    if (key !== this.#key || (!content.trim() && files.length === 0)) return;
    if (this.#blindness && files.some(({ kind }) => kind === "picture")) {
      notify("attach", { text: `${this.#blindness} Remove the picture to send the message.`, isError: true });
      return;
    }
    if (!this.#send(content, files)) return;
    keepDraftText(key, ""); // a new chat has a key of its own by now
    if (files.length > 0) void keepDraftFiles(key, []);
    this.#field.value = "";
    fitHeight(this.#field);
    this.#showFiles([]);
    notify("attach");
  }

  // Another tab may have sent or changed the same draft meanwhile.
  #leave(): void {
    if (this.#wasTyped && this.#field.value) this.#keepText();
    this.#wasTyped = false;
  }

  #keepText(): void {
    if (this.#key) keepDraftText(this.#key, this.#field.value);
    fitHeight(this.#field);
  }

  #showFiles(files: Attachment[]): void {
    this.#files = files;
    const remove = (file: Attachment) => () => {
      this.#showFiles(files.filter((other) => other !== file));
      void keepDraftFiles(this.#key, this.#files);
      notify("attach");
      focusMessageBox();
    };
    byId("attachments", HTMLElement).replaceChildren(...files.map((file) => attachmentView(file, remove(file))));
  }
}
