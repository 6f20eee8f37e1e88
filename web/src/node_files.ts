// Models and the cache on Node's file system.
import { randomUUID } from "node:crypto";
import { mkdir, open, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type LocalFile, localFiles } from "./local.js";
import type { ModelFiles, Store } from "./platform.js";
import { GunnelError } from "./types.js";

function cached(...names: string[]): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "gunnel", "node", ...names);
}

// Node's own openAsBlob gets the size of a file over 4 GiB wrong.
async function readRange(path: string, start: number, end: number): Promise<ArrayBuffer> {
  const file = await open(path);
  const bytes = new Uint8Array(Math.max(end - start, 0));
  const { bytesRead } = await file.read(bytes, 0, bytes.length, start).finally(() => file.close());
  return bytesRead === bytes.length ? bytes.buffer : bytes.buffer.slice(0, bytesRead);
}

async function filesIn(folder: string): Promise<LocalFile[]> {
  const files: LocalFile[] = [];
  for (const name of await readdir(folder).catch(() => [])) {
    const path = join(folder, name);
    const found = await stat(path).catch(() => undefined);
    if (!found?.isFile()) continue;
    const slice = (start: number, end: number) => ({
      arrayBuffer: () => readRange(path, start, Math.min(end, found.size)),
    });
    files.push({ name, size: found.size, slice });
  }
  return files;
}

export async function openPath(source: string): Promise<ModelFiles | undefined> {
  if (/^(hf|https?|blob|data):/i.test(source)) return undefined;
  const path = source.startsWith("file:") ? fileURLToPath(source) : resolve(source);
  const found = await stat(path).catch(() => undefined);
  if (!found) throw new GunnelError("io", `${path}: no such file or folder; give a path, a URL or hf:owner/name`);
  const folder = found.isDirectory() ? path : dirname(path);
  const entry = /\.(json|safetensors)$/i.test(path) ? null : basename(path);
  // sentence-transformers keeps a model's pooling and dense layers in folders of their own.
  const nested: LocalFile[] = [];
  for (const module of await readdir(folder).catch(() => []))
    if (/^\d_(Pooling|Dense)$/.test(module))
      for (const file of await filesIn(join(folder, module))) nested.push({ ...file, name: `${module}/${file.name}` });
  return localFiles([...(await filesIn(folder)), ...nested], basename(folder), found.isDirectory() ? undefined : entry);
}

export const diskStore: Store = {
  folders: () => readdir(cached()).catch(() => []),
  sizes: async (folder) => new Map((await filesIn(cached(folder))).map((file) => [file.name, file.size])),
  read: (folder, name) => readFile(cached(folder, name)).catch(() => undefined),

  async write(folder, name, bytes) {
    const partial = cached(folder, `${randomUUID()}.partial`);
    await mkdir(cached(folder), { recursive: true });
    await writeFile(partial, bytes);
    await rename(partial, cached(folder, name));
  },

  remove: (folder, name = "") => rm(cached(folder, name), { recursive: true, force: true }),
  // Two programs that load one model each download it, and write the same chunks.
  lock: () => Promise.resolve(() => {}),
};
