// Models in the user's own files: picked, dropped, or opened again by their handles.
import { LoadFailure, type LocalModel } from "./backend.ts";
import { titleOf } from "./sources.ts";

// Hugging Face's cache has a model three folders down. A whole disk is not to be walked.
const DEEPEST_FOLDER = 4;
const MOST_FILES = 5000;

// The File System Access API, which only Chromium's browsers have.
declare global {
  interface Window {
    showOpenFilePicker?: (options: { multiple: boolean }) => Promise<FileSystemHandle[]>;
    showDirectoryPicker?: () => Promise<FileSystemHandle>;
  }
  interface FileSystemHandle {
    queryPermission?(): Promise<PermissionState>;
    requestPermission?(): Promise<PermissionState>;
  }
  interface DataTransferItem {
    getAsFileSystemHandle?(): Promise<FileSystemHandle | null>;
  }
}

export interface FoundFile {
  /** The path from what was picked; empty for a file that was picked itself. */
  folder: string;
  file: File;
}

const isWeights = ({ name }: File) => /\.(gguf|safetensors)$/i.test(name);

/** The one model among these files, in whichever folder it is. */
export function modelAmong(found: readonly FoundFile[]): LocalModel {
  const holders = [...new Set(found.filter(({ file }) => isWeights(file)).map(({ folder }) => folder))];
  const depth = (folder: string) => (folder ? folder.split("/").length : 0);
  const folders = holders.filter((folder) => depth(folder) === Math.min(...holders.map(depth)));
  if (folders.length > 1)
    throw new LoadFailure("choice", `it holds several models. Choose one of ${folders.slice(0, 5).join(", ")}.`);
  const [folder = ""] = folders;
  const files = found.filter((one) => one.folder === folder).map(({ file }) => file);
  const has = (pattern: RegExp) => files.find(({ name }) => pattern.test(name));
  // One file may be GGUF under any name.
  if (folders.length === 0 && (files.length !== 1 || has(/\.json$/i)))
    throw new LoadFailure("choice", "there is no .gguf or .safetensors file in it. Choose one, or a model's folder.");
  const gguf = has(/^(?!.*mmproj).*\.gguf$/i);
  if (has(/\.safetensors$/i) && !gguf && !has(/^config\.json$/i)) {
    const cause = "a safetensors file has only weights, and needs the config.json and tokenizer.json beside it";
    throw new LoadFailure("choice", `${cause}. Choose the whole folder.`);
  }
  const named = gguf ?? (files.length === 1 ? files[0] : undefined);
  const folderName = folder
    .replace(/\/snapshots\/\w+$/, "")
    .split("/")
    .at(-1);
  return { title: named ? titleOf(encodeURIComponent(named.name)) : folderName || "Local model", files };
}

/** Of a file input, where a folder's files carry their paths. */
export function pickedFiles(files: readonly File[]): FoundFile[] {
  return files.map((file) => ({ folder: file.webkitRelativePath.split("/").slice(0, -1).join("/"), file }));
}

/** A file or a folder, by either of the browsers' two APIs. */
export interface Entry {
  name: string;
  read(): Promise<File | Entry[]>;
}

export async function filesUnder(top: readonly Entry[]): Promise<FoundFile[]> {
  const found: FoundFile[] = [];
  const queue = top.map((entry) => ({ entry, path: [] as string[] }));
  for (const { entry, path } of queue) {
    const content = await entry.read().catch((error: unknown) => {
      if (path.length === 0) throw error;
      return []; // such as a broken link
    });
    if (content instanceof File) found.push({ folder: path.join("/"), file: content });
    else if (path.length < DEEPEST_FOLDER) {
      const inner = content
        .filter(({ name }) => !name.startsWith("."))
        .slice(0, Math.max(0, MOST_FILES - queue.length));
      queue.push(...inner.map((child) => ({ entry: child, path: [...path, entry.name] })));
    }
  }
  return found;
}

function entryOf(handle: FileSystemHandle): Entry {
  const read = async () => {
    if (handle instanceof FileSystemFileHandle) return handle.getFile();
    const children = [];
    for await (const child of (handle as FileSystemDirectoryHandle).values()) children.push(entryOf(child));
    return children;
  };
  return { name: handle.name, read };
}

export async function modelAt(handles: readonly FileSystemHandle[]): Promise<LocalModel> {
  return { ...modelAmong(await filesUnder(handles.map(entryOf))), handles };
}

export async function isReadable(handles: readonly FileSystemHandle[]): Promise<boolean> {
  const states = await Promise.all(handles.map(async (handle) => handle.queryPermission?.()));
  return states.every((state) => state === "granted");
}

/** Asks the user, so it needs a click. */
export async function mayRead(handles: readonly FileSystemHandle[]): Promise<void> {
  await Promise.allSettled(handles.map(async (handle) => handle.requestPermission?.()));
}
