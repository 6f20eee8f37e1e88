// Downloaded models. Each is a folder with a manifest, and its files in chunks. A chunk is written whole or not at
// all, and is trusted only at its exact size, so a cut download can never pass for a whole one.
import { encoder } from "./core.js";
import type { Identity } from "./download.js";
import { canonical, type Place } from "./locate.js";
import { type Bytes, messageOf, type Store } from "./platform.js";
import type { CachedModel, Notice } from "./types.js";

export const CHUNK_BYTES = 4 << 20;
const MANIFEST = "manifest.json";
// Of a newer version, whose chunks gather beside the whole one until it has loaded.
const NEXT_MANIFEST = "next.json";

export interface StoredFile extends Identity {
  name: string;
  /** Begins the names of its chunks, and differs between versions. */
  id: string;
}

export interface Manifest {
  format: 1;
  source: string;
  place: Place;
  files: StoredFile[];
  /** `files` has all that the model needs, and any other is known to be missing. */
  listed: boolean;
  /** The chunks that a whole load read. Those that load later, as a picture encoder's do, are left out. */
  needed?: string[];
}

export async function digest(text: string): Promise<string> {
  const hash = await crypto.subtle.digest("SHA-256", encoder.encode(text));
  return new DataView(hash).getBigUint64(0).toString(36);
}

export function chunkName(file: StoredFile, index: number): string {
  return `${file.id}.${index}`;
}

export function chunkLength(file: Identity, index: number): number {
  return Math.min(CHUNK_BYTES, file.size - index * CHUNK_BYTES);
}

async function readManifest(store: Store, folder: string, name = MANIFEST): Promise<Manifest | undefined> {
  try {
    const manifest = JSON.parse(new TextDecoder().decode(await store.read(folder, name))) as Manifest;
    return manifest.format === 1 ? manifest : undefined;
  } catch {
    return undefined;
  }
}

/** One model's folder, held against other tabs. Failing to store only costs the next load a download. */
export class CacheEntry {
  readonly #store: Store;
  readonly #folder: string;
  readonly #unlock: () => void;
  readonly #notify: (notice: Notice) => void;
  #writing: Promise<void> = Promise.resolve();
  #failed = false;
  #kept?: Manifest;

  private constructor(store: Store, folder: string, unlock: () => void, notify: (notice: Notice) => void) {
    this.#store = store;
    this.#folder = folder;
    this.#unlock = unlock;
    this.#notify = notify;
  }

  static async open(store: Store, source: string, notify: (notice: Notice) => void, signal: AbortSignal) {
    const folder = await digest(source);
    const onWait = () => notify({ kind: "waiting", message: "another tab is loading this model; waiting for it" });
    return new CacheEntry(store, folder, await store.lock(folder, signal, onWait), notify);
  }

  manifest(): Promise<Manifest | undefined> {
    return readManifest(this.#store, this.#folder);
  }

  /** If this version is whole, guards it until another has loaded in its place, and returns true. */
  async keep(manifest: Manifest): Promise<boolean> {
    if (measure(manifest, await this.#store.sizes(this.#folder)).complete) this.#kept = manifest;
    return this.#kept !== undefined;
  }

  /** What has been downloaded of the version that is to replace the kept one. */
  nextManifest(): Promise<Manifest | undefined> {
    return readManifest(this.#store, this.#folder, NEXT_MANIFEST);
  }

  /** Sets the chunks of a new version apart from the kept ones, even for a file that looks the same. */
  get keptIds(): string[] {
    return this.#kept?.files.map((file) => file.id) ?? [];
  }

  saveManifest(manifest: Manifest): Promise<void> {
    const name = this.#kept && this.#kept !== manifest ? NEXT_MANIFEST : MANIFEST;
    return this.#write(name, encoder.encode(JSON.stringify(manifest)));
  }

  /** This version has loaded, so it takes the kept one's place if all of it could be stored. */
  async adopt(manifest: Manifest): Promise<void> {
    if (!this.#kept || this.#kept === manifest) return;
    await this.#write(MANIFEST, encoder.encode(JSON.stringify(manifest)));
    await this.#writing;
    if (!this.#failed) this.#kept = manifest;
    await this.clear();
  }

  async chunk(file: StoredFile, index: number): Promise<Bytes | undefined> {
    const bytes = await this.#store.read(this.#folder, chunkName(file, index));
    return bytes?.length === chunkLength(file, index) ? bytes : undefined;
  }

  saveChunk(file: StoredFile, index: number, bytes: Bytes): Promise<void> {
    return this.#write(chunkName(file, index), bytes);
  }

  /** Removes all but the kept version. */
  async clear(): Promise<void> {
    await this.#writing;
    if (!this.#kept) return this.#store.remove(this.#folder).catch(() => {});
    const prefixes = [MANIFEST, ...this.keptIds.map((id) => `${id}.`)];
    for (const name of (await this.#store.sizes(this.#folder)).keys()) {
      if (!prefixes.some((prefix) => name.startsWith(prefix)))
        await this.#store.remove(this.#folder, name).catch(() => {});
    }
  }

  /** A model that does not fit would only keep the storage full. */
  async close(discard: boolean): Promise<void> {
    await this.#writing;
    if (discard || this.#failed) await this.clear();
    this.#unlock();
  }

  // Resolves when the write before this one has ended, so that one write overlaps the download.
  #write(name: string, bytes: Bytes): Promise<void> {
    const earlier = this.#writing;
    this.#writing = earlier.then(async () => {
      try {
        if (!this.#failed) await this.#store.write(this.#folder, name, bytes);
      } catch (error) {
        this.#failed = true;
        const message = `the model cannot be stored (${messageOf(error)}), so the next load downloads it again`;
        this.#notify({
          kind: "not-cached",
          message: `${message}; delete other cached models, or free some disk space`,
        });
      }
    });
    return earlier;
  }
}

function measure(manifest: Manifest, sizes: Map<string, number>): CachedModel {
  const needed = manifest.needed && new Set(manifest.needed);
  let [bytes, totalBytes] = [0, 0];
  for (const file of manifest.files) {
    for (let index = 0; index * CHUNK_BYTES < file.size; index++) {
      const [name, length] = [chunkName(file, index), chunkLength(file, index)];
      if (needed?.has(name) === false) continue;
      totalBytes += length;
      if (sizes.get(name) === length) bytes += length;
    }
  }
  return { source: manifest.source, bytes, totalBytes, complete: manifest.listed && bytes === totalBytes };
}

export async function listModels(store: Store): Promise<CachedModel[]> {
  const models = [];
  for (const folder of await store.folders()) {
    const manifest = await readManifest(store, folder);
    if (manifest) models.push(measure(manifest, await store.sizes(folder)));
  }
  return models.sort((a, b) => a.source.localeCompare(b.source));
}

export async function deleteModel(store: Store, source: string): Promise<void> {
  const folder = await digest(canonical(source));
  const unlock = await store.lock(folder);
  await store.remove(folder).finally(unlock);
}
