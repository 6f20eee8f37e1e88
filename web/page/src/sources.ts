// Where models come from: suggestions, typed names and dropped files.
import type { Source } from "./backend.ts";

export const SUGGESTED = [
  {
    source: "hf:HuggingFaceTB/SmolLM2-135M-Instruct",
    title: "SmolLM2 135M",
    bytes: 270e6,
    about: "The quickest to try. Short answers, and often wrong.",
  },
  {
    source: "hf:HuggingFaceTB/SmolLM2-360M-Instruct",
    title: "SmolLM2 360M",
    bytes: 724e6,
    about: "A step up, for rewriting and simple questions.",
  },
  {
    source: "hf:bartowski/Llama-3.2-1B-Instruct-GGUF:Q4_K_M",
    title: "Llama 3.2 1B",
    bytes: 808e6,
    about: "Everyday chat in several languages, on most laptops.",
  },
  {
    source: "hf:bartowski/Llama-3.2-3B-Instruct-GGUF:Q4_K_M",
    title: "Llama 3.2 3B",
    bytes: 2020e6,
    about: "The best answers of these. Wants 4 GB of GPU memory.",
  },
] as const;

/** Takes what people paste: `owner/name`, or the address of a repository's or a file's page on the Hub. */
export function sourceOf(typed: string): string {
  const text = typed.trim();
  const onHub = /^(?:https?:\/\/)?(?:www\.)?(?:huggingface\.co|hf\.co)\/([^?#]+)/i.exec(text)?.[1];
  const name = onHub?.replace(/(\/tree\/main)?\/?$/, "") ?? text;
  if (/^[\w-][\w.-]*\/[\w.-]+(?<!\.gguf)(:[^:]+)?$/.test(name)) return `hf:${name}`;
  return onHub ? `https://huggingface.co/${onHub.replace("/blob/", "/resolve/")}` : text;
}

export function titleOf(source: Source): string {
  if (typeof source !== "string") {
    const weights = source.find(({ name }) => /\.gguf$/i.test(name)) ?? source[0];
    const folder = weights?.webkitRelativePath.split("/")[0];
    return weights && /\.gguf$/i.test(weights.name) ? titleOf(weights.name) : (folder ?? "") || "Local model";
  }
  const last =
    source
      .replace(/\/*([?#].*)?$/, "")
      .split("/")
      .at(-1) ?? source;
  return SUGGESTED.find((model) => model.source === source)?.title ?? last.replace(/(-\d{5}-of-\d{5})?\.gguf$/i, "");
}

async function filesIn(folder: FileSystemDirectoryEntry): Promise<File[]> {
  const reader = folder.createReader();
  const files: File[] = [];
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>(reader.readEntries.bind(reader));
    if (entries.length === 0) return files;
    for (const entry of entries.filter(({ isFile }) => isFile) as FileSystemFileEntry[]) {
      files.push(await new Promise<File>(entry.file.bind(entry)));
    }
  }
}

/** The dropped files, or those directly inside a dropped folder. */
export async function droppedFiles(drop: DataTransfer): Promise<File[]> {
  const entry = drop.items.length === 1 ? drop.items[0]?.webkitGetAsEntry() : undefined;
  return entry?.isDirectory ? filesIn(entry as FileSystemDirectoryEntry) : [...drop.files];
}
