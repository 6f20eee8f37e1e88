// What differs between a browser and Node.

export type Bytes = Uint8Array<ArrayBuffer>;

/** Part of a file. */
export interface Slice {
  fileBytes: number;
  parts: Bytes[];
  downloaded?: boolean;
}

/** The files of one model. */
export interface ModelFiles {
  readonly name: string;
  /** A GGUF file, or null for a Hugging Face folder. */
  readonly entry: string | null;
  /** Of all files beside the entry, where those are known. */
  readonly names?: readonly string[];
  /** Cut at the end of the file. Undefined when there is no such file. */
  read(file: string, offset: number, bytes: number): Promise<Slice | undefined>;
  /** Every file that the model needs has been asked for. */
  headersRead?(): Promise<void>;
  close?(outcome: Outcome): Promise<void>;
  /** After `close`: the same version of the files, for a part that loads later. */
  reopen?(signal: AbortSignal): Promise<ModelFiles>;
}

/** A decoded picture. */
export interface Pixels {
  width: number;
  height: number;
  /** RGBA. Undefined when there is no memory for it. */
  read(): ArrayLike<number> | undefined;
  close?(): void;
}

/** `useless` files turned out to be no model that can run. */
export type Outcome = "loaded" | "interrupted" | "useless";

/** Folders of files, each of which is written whole or not at all. */
export interface Store {
  folders(): Promise<string[]>;
  sizes(folder: string): Promise<Map<string, number>>;
  /** Undefined when the file is missing or unreadable. */
  read(folder: string, name: string): Promise<Bytes | undefined>;
  write(folder: string, name: string, bytes: Bytes): Promise<void>;
  /** Without a name, the whole folder. */
  remove(folder: string, name?: string): Promise<void>;
  /** Keeps other tabs out of the folder, until the result is called. */
  lock(folder: string, signal?: AbortSignal, onWait?: () => void): Promise<() => void>;
}

export interface Platform {
  readonly store: Store;
  /** What to do when there is no WebGPU, or no adapter. */
  remedy(): string;
  webgpu(): Promise<GPU | undefined>;
  /** The module that only chats, or the `full` one. */
  wasm(full: boolean): Promise<BufferSource>;
  /** Without regard to colour profiles, as models were trained. Undefined for a damaged file. */
  decodePicture(file: Bytes): Promise<Pixels | undefined>;
  /** Undefined for a URL that is to be fetched. */
  openPath?(source: string): Promise<ModelFiles | undefined>;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
