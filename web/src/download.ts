// Reads ranges of one file over HTTP. Ranges that follow each other share one response.
import { type Bytes, messageOf } from "./platform.js";
import { type Patience, pause, withinRateLimit } from "./rate_limit.js";
import { GunnelError } from "./types.js";

const STALL_MS = 60_000;
const REVALIDATE_MS = 3000;
// Between tries that brought no new bytes.
const PAUSES_MS = [100, 500, 2000];
// A file whose size the server does not state is read whole, to learn it.
const MAX_UNSIZED_BYTES = 256 << 20;

export interface Identity {
  size: number;
  /** The server's ETag or date; empty when it shows neither. */
  version: string;
}

export class FileChanged extends GunnelError {}

export function refusal(url: string, status: number): Error {
  if (status >= 500 || status === 408) return new Error(`HTTP ${status}`);
  const remedy = status === 401 || status === 403 ? "it may be private or gated, and need hub.token" : "check the name";
  return new GunnelError("io", `${url}: the server answered HTTP ${status}; ${remedy}`);
}

/** Single-page apps and servers under maintenance answer for any file with a page. */
function isPage(response: Response): boolean {
  return /^text\/html/i.test(response.headers.get("content-type") ?? "");
}

// Other origins hide Content-Range and ETag unless their server exposes them. The size is NaN when unknown.
function identify({ headers, status }: Response, offset: number): Identity {
  const length = Number(headers.get("content-length") ?? NaN) + (status === 206 ? offset : 0);
  const size = Number(/\/(\d+)$/.exec(headers.get("content-range") ?? "")?.[1] ?? length);
  const encoded = (headers.get("content-encoding") ?? "identity") !== "identity";
  const version = headers.get("etag")?.replace(/^W\//, "") ?? headers.get("last-modified") ?? "";
  return { size: encoded ? NaN : size, version };
}

function differs(known: Identity, seen: Identity): boolean {
  const bothVersioned = known.version !== "" && seen.version !== "";
  return (seen.size > 0 && seen.size !== known.size) || (bothVersioned && seen.version !== known.version);
}

export class Download {
  readonly #url: string;
  readonly #headers: Record<string, string>;
  readonly #signal: AbortSignal;
  readonly #patience: Patience;
  /** The URL names one version for good, whatever ETag a mirror gives it. */
  readonly #pinned: boolean;
  #identity?: Identity;

  #connection = new AbortController();
  #body?: ReadableStreamDefaultReader<Bytes>;
  #unread: Bytes = new Uint8Array();
  #position = 0; // of the first unread byte
  #whole?: Blob;

  constructor(url: string, headers: Record<string, string>, pinned: boolean, patience: Patience, known?: Identity) {
    this.#url = url;
    this.#headers = headers;
    this.#pinned = pinned;
    this.#signal = patience.signal;
    this.#patience = patience;
    this.#identity = known;
  }

  /** Undefined when there is no such file. */
  async open(): Promise<Identity | undefined> {
    await this.#retrying(() => this.#connect(0));
    return this.#identity;
  }

  /** True only when the server answers soon, and tells of another file than the known one. */
  async hasChanged(): Promise<boolean> {
    const response = await this.#within(REVALIDATE_MS, this.#request("HEAD", 0)).catch(() => undefined);
    this.close();
    return response?.ok === true && !isPage(response) && differs(this.#identity!, identify(response, 0));
  }

  /** Whether the server has the file. Undefined unless it answers soon. */
  async exists(): Promise<boolean | undefined> {
    const response = await this.#within(REVALIDATE_MS, this.#request("HEAD", 0)).catch(() => undefined);
    this.close();
    return response && response.ok && !isPage(response);
  }

  async read(offset: number, length: number): Promise<Bytes> {
    const bytes = new Uint8Array(length);
    let filled = 0;
    const fill = async () => {
      if (!this.#whole && (!this.#body || this.#position !== offset + filled)) await this.#connect(offset + filled);
      if (this.#whole) return bytes.set(new Uint8Array(await this.#whole.slice(offset, offset + length).arrayBuffer()));
      while (filled < length) {
        if (!this.#unread.length) this.#unread = (await this.#receive()) ?? cutShort();
        // A server that ignores Range starts from the beginning.
        const skipped = Math.min(offset + filled - this.#position, this.#unread.length);
        const taken = this.#unread.subarray(skipped, skipped + length - filled);
        bytes.set(taken, filled);
        filled += taken.length;
        this.#position += skipped + taken.length;
        this.#unread = this.#unread.subarray(skipped + taken.length);
      }
    };
    await this.#retrying(fill, () => filled);
    return bytes;
  }

  /** Ends the response; a later read makes another. */
  close(): void {
    this.#connection.abort();
    this.#connection = new AbortController();
    this.#body = undefined;
    this.#unread = new Uint8Array();
  }

  // With a Range, browsers also ask for the file uncompressed.
  #request(method: string, offset: number): Promise<Response> {
    const signal = AbortSignal.any([this.#signal, this.#connection.signal]);
    const headers = { ...this.#headers, Range: `bytes=${offset}-` };
    return fetch(this.#url, { method, headers, signal, cache: "no-store" });
  }

  async #within<T>(milliseconds: number, pending: Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.#connection.abort(new Error("the server has gone silent")), milliseconds);
    return pending.finally(() => clearTimeout(timer));
  }

  async #receive(): Promise<Bytes | undefined> {
    return (await this.#within(STALL_MS, this.#body!.read())).value;
  }

  async #connect(offset: number): Promise<void> {
    this.close();
    const request = () => this.#within(STALL_MS, this.#request("GET", offset));
    const response = await withinRateLimit(this.#url, request, this.#patience);
    const missing = response.status === 404 || (response.ok && isPage(response));
    if (missing && this.#identity) throw new GunnelError("io", `${this.#url} is no longer served; check the network`);
    if (missing) return this.close();
    const empty = response.status === 416;
    if (!response.ok && !empty) throw refusal(this.#url, response.status);
    const seen = identify(response, offset);
    if (this.#pinned) seen.version = "";
    if (empty) seen.size = 0;
    if (this.#identity && (empty || differs(this.#identity, seen)))
      throw new FileChanged("io", `${this.#url} has changed on the server during its download; load it again`);
    this.#body = response.body?.getReader();
    this.#position = response.status === 206 ? offset : 0;
    if (!this.#identity && Number.isNaN(seen.size)) seen.size = await this.#readWhole();
    this.#identity ??= seen;
  }

  async #readWhole(): Promise<number> {
    const parts = [];
    let size = 0;
    for (let part; (part = await this.#receive()); parts.push(part))
      if ((size += part.length) > MAX_UNSIZED_BYTES)
        throw new GunnelError(
          "limit",
          `${this.#url} is over 256 MiB and of no stated size; serve it uncompressed, with a Content-Length`,
        );
    this.#whole = new Blob(parts);
    return size;
  }

  async #retrying(attempt: () => Promise<void>, progress = () => 0): Promise<void> {
    for (let failures = 0; ; failures++) {
      const before = progress();
      try {
        return await attempt();
      } catch (cause) {
        this.close();
        this.#signal.throwIfAborted();
        if (cause instanceof GunnelError) throw cause;
        if (progress() > before) failures = 0;
        if (failures === PAUSES_MS.length) {
          const remedy =
            "check the connection and that the server allows this origin (CORS), then load again to resume";
          throw new GunnelError("io", `${this.#url} cannot be downloaded (${messageOf(cause)}); ${remedy}`, { cause });
        }
        await pause(PAUSES_MS[failures]!, this.#signal);
      }
    }
  }
}

function cutShort(): never {
  throw new Error("the response was cut short");
}
