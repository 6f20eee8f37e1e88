// Files dropped on the page: a model is loaded, and anything else is attached to the message.
import type { Composer } from "./composer.ts";
import { type Entry, filesUnder, modelAmong, pickedFiles } from "./local-models.ts";
import type { ModelPicker } from "./model-picker.ts";
import { notify } from "./notices.ts";

function entryOf(entry: FileSystemEntry): Entry {
  const read = async () => {
    if (entry.isFile) return new Promise<File>((...settle) => (entry as FileSystemFileEntry).file(...settle));
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    const children: Entry[] = [];
    for (;;) {
      const some = await new Promise<FileSystemEntry[]>(reader.readEntries.bind(reader));
      if (some.length === 0) return children;
      children.push(...some.map(entryOf));
    }
  };
  return { name: entry.name, read };
}

async function isModelFile(file: File): Promise<boolean> {
  if (/\.(gguf|safetensors)$/i.test(file.name)) return true;
  return (
    (await file
      .slice(0, 4)
      .text()
      .catch(() => "")) === "GGUF"
  );
}

async function takeDrop(drop: DataTransfer, composer: Composer, picker: ModelPicker | undefined): Promise<void> {
  // All this is readable only during the event.
  const files = [...drop.files];
  const items = [...drop.items].filter(({ kind }) => kind === "file");
  const entries = items.flatMap((item) => item.webkitGetAsEntry() ?? []);
  const asked =
    isSecureContext && picker ? items.map(async (item) => item.getAsFileSystemHandle?.().catch(() => null)) : [];

  const hasFolder = entries.some(({ isDirectory }) => isDirectory);
  if (!hasFolder && !picker?.isOpen && !(await Promise.all(files.map(isModelFile))).includes(true))
    return composer.attach(files);
  if (!picker)
    return notify("attach", {
      text: "Only text files and pictures can be attached. The server chooses the model.",
      isError: true,
    });
  await picker.chooseLocal(files[0]?.name ?? "the folder", async () => {
    const model = modelAmong(hasFolder ? await filesUnder(entries.map(entryOf)) : pickedFiles(files));
    const handles = (await Promise.all(asked)).flatMap((handle) => handle ?? []);
    return { ...model, ...(handles.length === items.length && { handles }) };
  });
}

export function acceptDrops(composer: Composer, picker: ModelPicker | undefined): void {
  const hasFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files") ?? false;
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) document.body.classList.remove("dropping");
  });
  addEventListener("drop", (event) => {
    document.body.classList.remove("dropping");
    if (!event.dataTransfer || !hasFiles(event)) return;
    event.preventDefault();
    void takeDrop(event.dataTransfer, composer, picker);
  });
}
