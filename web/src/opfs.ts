// The cache's store in a browser: the origin private file system.
import type { Store } from "./platform.js";

async function root(create = false): Promise<FileSystemDirectoryHandle> {
  return (await navigator.storage.getDirectory()).getDirectoryHandle("gunnel-models", { create });
}

async function openFolder(folder: string, create = false): Promise<FileSystemDirectoryHandle> {
  return (await root(create)).getDirectoryHandle(folder, { create });
}

// Private windows may refuse storage, and another tab may delete a folder at any time. Both leave nothing to read.
async function orElse<T>(fallback: T, read: () => Promise<T>): Promise<T> {
  return read().catch(() => fallback);
}

export const opfs: Store = {
  folders: () =>
    orElse([], async () => {
      const names = [];
      for await (const name of (await root()).keys()) names.push(name);
      return names;
    }),

  async sizes(folder) {
    const sizes = new Map<string, number>();
    await orElse(undefined, async () => {
      for await (const [name, file] of (await openFolder(folder)).entries())
        sizes.set(name, await orElse(0, async () => (await (file as FileSystemFileHandle).getFile()).size));
    });
    return sizes;
  },

  read: (folder, name) =>
    orElse(undefined, async () => {
      const file = await (await (await openFolder(folder)).getFileHandle(name)).getFile();
      return new Uint8Array(await file.arrayBuffer());
    }),

  async write(folder, name, bytes) {
    const file = await (await openFolder(folder, true)).getFileHandle(name, { create: true });
    const stream = await file.createWritable();
    await stream.write(bytes);
    await stream.close();
  },

  async remove(folder, name) {
    if (name !== undefined) return (await openFolder(folder)).removeEntry(name);
    if ((await opfs.folders()).includes(folder)) await (await root()).removeEntry(folder, { recursive: true });
  },

  lock: (folder, signal, onWait) =>
    new Promise((resolve, reject) => {
      const name = `gunnel-models/${folder}`;
      const hold = () => new Promise<void>((unlock) => resolve(unlock));
      const wait = () => {
        onWait?.();
        return navigator.locks.request(name, { signal }, hold);
      };
      navigator.locks
        .request(name, { ifAvailable: true }, (lock) => (lock ? hold() : wait()))
        // Where storage is blocked so are locks, and there is nothing to guard.
        .catch(() => (signal?.aborted ? reject(signal.reason) : resolve(() => {})));
    }),
};
