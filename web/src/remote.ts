// A model's files on a server, read through the cache.
import { CacheEntry, CHUNK_BYTES, chunkLength, chunkName, digest, type Manifest, type StoredFile } from "./cache.js";
import type { Core } from "./core.js";
import { Download, FileChanged, type Identity } from "./download.js";
import { headersFor, hubEndpoint, locate, urlOf } from "./locate.js";
import type { Bytes, ModelFiles, Outcome, Slice, Store } from "./platform.js";
import type { Patience } from "./rate_limit.js";
import type { LoadOptions, Notice } from "./types.js";

const KEPT_CHUNKS = 4;

interface Chunk {
  bytes: Bytes;
  downloaded: boolean;
}

export interface RemoteContext {
  core: Core;
  store: Store;
  options: LoadOptions;
  signal: AbortSignal;
  notify: (notice: Notice) => void;
}

function download({ place }: Manifest, name: string, options: LoadOptions, patience: Patience, known?: Identity) {
  const url = urlOf(place, name);
  return new Download(url, headersFor(url, options), place.hub !== undefined, patience, known);
}

// An `hf:` name stays at the commit it was first loaded from.
async function isStale(manifest: Manifest, context: RemoteContext): Promise<boolean> {
  const { options } = context;
  if (manifest.place.hub) return manifest.place.hub.endpoint !== hubEndpoint(options);
  const checks = manifest.files.map((file) => download(manifest, file.name, options, context, file).hasChanged());
  return (await Promise.all(checks)).includes(true);
}

/** The cached version to load or to go on downloading, if any. */
async function usableManifest(cache: CacheEntry, context: RemoteContext): Promise<Manifest | undefined> {
  const manifest = await cache.manifest();
  if (!manifest || !(await isStale(manifest, context))) return manifest;
  if (!(await cache.keep(manifest))) return undefined;
  if (context.options.cache === "keep") {
    context.notify({ kind: "outdated", message: "the model has changed on its server; the cached copy is in use" });
    return manifest;
  }
  const next = await cache.nextManifest();
  return next && !(await isStale(next, context)) ? next : undefined;
}

export async function openRemote(source: string, context: RemoteContext): Promise<ModelFiles> {
  const { core, store, options, signal, notify } = context;
  const cached = options.cache !== false && /^(hf|https?):/i.test(source);
  const cache = cached ? await CacheEntry.open(store, source, notify, signal) : undefined;
  try {
    let manifest = cache && (await usableManifest(cache, context));
    if (!manifest) {
      manifest = { format: 1, source, place: await locate(source, core, options, context), files: [], listed: false };
      await cache?.clear();
    }
    return new RemoteFiles(manifest, cache, context);
  } catch (error) {
    await cache?.close(false);
    throw error;
  }
}

class RemoteFiles implements ModelFiles {
  readonly name: string;
  readonly entry: string | null;
  readonly names?: readonly string[];
  readonly #context: RemoteContext;
  readonly #reopened: boolean;
  readonly #manifest: Manifest;
  readonly #cache?: CacheEntry;
  readonly #options: LoadOptions;
  readonly #closed = new AbortController();
  readonly #patience: Patience;
  readonly #recent = new Map<string, Promise<Chunk>>();
  readonly #needed = new Set<string>();
  // One response is open at a time, since a browser allows a server only a few.
  #active?: { name: string; download: Download };
  #queue: Promise<unknown> = Promise.resolve();
  #changed = false;
  #unreachable = false;

  constructor(manifest: Manifest, cache: CacheEntry | undefined, context: RemoteContext, reopened = false) {
    const { options, signal, notify } = context;
    this.name = manifest.place.name;
    this.entry = manifest.place.entry;
    this.names = manifest.place.hub?.files;
    this.#context = context;
    this.#reopened = reopened;
    this.#manifest = manifest;
    this.#cache = cache;
    this.#options = options;
    this.#patience = { signal: AbortSignal.any([signal, this.#closed.signal]), notify };
  }

  async read(name: string, offset: number, bytes: number): Promise<Slice | undefined> {
    const known = this.#manifest.files.find((stored) => stored.name === name);
    if (!known && !this.#reopened) await this.#noticeIfAdded(name);
    const file = known ?? (await this.#inTurn(() => this.#find(name)));
    if (!file) return undefined;
    const slice: Slice = { fileBytes: file.size, parts: [] };
    const end = Math.min(offset + bytes, file.size);
    for (let index = Math.floor(offset / CHUNK_BYTES); index * CHUNK_BYTES < end; index++) {
      const start = index * CHUNK_BYTES;
      const chunk = await this.#chunk(file, index);
      this.#needed.add(chunkName(file, index));
      // The next one arrives while this one goes to the GPU.
      if (start + CHUNK_BYTES < file.size) void this.#chunk(file, index + 1);
      slice.parts.push(chunk.bytes.subarray(Math.max(offset - start, 0), end - start));
      slice.downloaded ||= chunk.downloaded;
    }
    return slice;
  }

  // A folder on a server may have gained a file since it was cached, such as a chat template. A commit on the Hub
  // may have one that an earlier version did not read.
  async #noticeIfAdded(name: string): Promise<void> {
    const manifest = this.#manifest;
    if (!manifest.listed || manifest.place.hub?.files.includes(name) === false || this.#unreachable) return;
    const exists = await download(manifest, name, this.#options, this.#patience).exists();
    this.#unreachable = exists === undefined;
    if (!exists && manifest.place.hub)
      this.#patience.notify({ kind: "not-cached", message: `the cache lacks ${name}, so results may differ` });
    if (exists) Object.assign(manifest, { listed: false, needed: undefined });
  }

  async headersRead(): Promise<void> {
    if (this.#manifest.listed) return;
    this.#manifest.listed = true;
    await this.#cache?.saveManifest(this.#manifest);
  }

  async close(outcome: Outcome): Promise<void> {
    this.#closed.abort();
    await this.#queue;
    if (outcome === "loaded" && !this.#manifest.needed) {
      this.#manifest.needed = [...this.#needed];
      await this.#cache?.saveManifest(this.#manifest);
    }
    if (outcome === "loaded" && !this.#changed) await this.#cache?.adopt(this.#manifest);
    await this.#cache?.close(outcome === "useless" || this.#changed);
  }

  // The cache gains the later part only if it still holds this version whole. A failure then costs it nothing of that.
  async reopen(signal: AbortSignal): Promise<ModelFiles> {
    const context = { ...this.#context, signal };
    const ours = this.#manifest;
    const cache = this.#cache && (await CacheEntry.open(context.store, ours.source, context.notify, signal));
    const stored = await cache?.manifest();
    if (stored?.needed && stored.files[0]?.id === ours.files[0]?.id && (await cache!.keep(stored)))
      return new RemoteFiles(stored, cache, context, true);
    await cache?.close(false);
    return new RemoteFiles(ours, undefined, context, true);
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = result.catch((error) => (this.#changed ||= error instanceof FileChanged));
    return result;
  }

  #download(name: string, known?: Identity): Download {
    if (this.#active?.name !== name) {
      this.#active?.download.close();
      this.#active = { name, download: download(this.#manifest, name, this.#options, this.#patience, known) };
    }
    return this.#active.download;
  }

  async #find(name: string): Promise<StoredFile | undefined> {
    if ((this.#manifest.listed && !this.#reopened) || this.#manifest.place.hub?.files.includes(name) === false)
      return undefined;
    const identity = await this.#download(name).open();
    if (!identity) return undefined;
    const id = await digest(JSON.stringify([name, identity, ...(this.#cache?.keptIds ?? [])]));
    const file = { ...identity, name, id };
    this.#manifest.files.push(file);
    await this.#cache?.saveManifest(this.#manifest);
    return file;
  }

  #chunk(file: StoredFile, index: number): Promise<Chunk> {
    const key = chunkName(file, index);
    const chunk = this.#recent.get(key) ?? this.#inTurn(() => this.#obtain(file, index));
    this.#recent.set(key, chunk);
    if (this.#recent.size > KEPT_CHUNKS) this.#recent.delete(this.#recent.keys().next().value!);
    return chunk;
  }

  async #obtain(file: StoredFile, index: number): Promise<Chunk> {
    const stored = await this.#cache?.chunk(file, index);
    if (stored) return { bytes: stored, downloaded: false };
    const bytes = await this.#download(file.name, file).read(index * CHUNK_BYTES, chunkLength(file, index));
    await this.#cache?.saveChunk(file, index, bytes);
    return { bytes, downloaded: true };
  }
}
