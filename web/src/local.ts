// A model in files that the user picked, dropped or named.
import { messageOf, type ModelFiles } from "./platform.js";
import { GunnelError } from "./types.js";

export interface LocalFile {
  readonly name: string;
  readonly size: number;
  /** For a file within a folder: that folder's name, and the path from there. */
  readonly webkitRelativePath?: string;
  slice(start: number, end: number): { arrayBuffer(): Promise<ArrayBuffer> };
}

function chooseEntry(files: readonly LocalFile[]): string | null {
  const names = files.map((file) => file.name);
  if (names.some((name) => /^config\.json$/i.test(name)) && names.some((name) => /\.safetensors$/i.test(name)))
    return null;
  const ggufs = names.filter((name) => /\.gguf$/i.test(name) && !/mmproj|imatrix/i.test(name));
  const models = new Set(ggufs.map((name) => name.toLowerCase().replace(/-\d{5}-of-\d{5}\.gguf$/, "")));
  if (models.size > 1)
    throw new GunnelError("argument", `the files hold several models (${[...models].join(", ")}); give one`);
  return ggufs[0] ?? (names.length === 1 && !/\.(json|safetensors)$/i.test(names[0]!) ? names[0]! : null);
}

export function localFiles(files: readonly LocalFile[], folder: string, entry = chooseEntry(files)): ModelFiles {
  return {
    name: entry ?? folder,
    entry,
    names: files.map((file) => file.name),
    async read(name, offset, bytes) {
      const file =
        files.find((f) => f.name === name || f.webkitRelativePath === `${folder}/${name}`) ??
        files.find((f) => f.name.toLowerCase() === name.toLowerCase());
      try {
        return (
          file && {
            fileBytes: file.size,
            parts: [new Uint8Array(await file.slice(offset, offset + bytes).arrayBuffer())],
          }
        );
      } catch (cause) {
        throw new GunnelError("io", `${name} cannot be read (${messageOf(cause)}); choose it again`, { cause });
      }
    },
  };
}

/** Of a picked folder, the files at its top come first. */
export function pickedFiles(files: readonly File[]): ModelFiles {
  const path = (file: File) => (file.webkitRelativePath ?? "").split("/");
  const sorted = files.toSorted((a, b) => path(a).length - path(b).length);
  return localFiles(sorted, path(sorted[0]!)[0] || "model");
}
