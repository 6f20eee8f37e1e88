// Finds the shared libraries that binaries load, and copies them beside those binaries.
import { chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { run } from "./run.ts";

/** Each library's file, by the name that it is loaded by. */
export type Libraries = Map<string, string>;

export interface BinaryFormat {
  needed(binary: string): string[];
  /** The name of a library's copy. */
  rename(name: string): string;
  /** Makes `binary` load the bundled libraries, which are at `folder` as seen from its own folder. */
  relink(binary: string, folder: string, bundled: Libraries): void;
}

const matches = (text: string, pattern: RegExp): string[] => [...text.matchAll(pattern)].map((found) => found[1]!);

// A process has one library of each name, so a GPU driver that asked for zlib or libedit would get our copy, however
// old. Copies therefore have names of their own, but for those that must be shared: with a program that brings its own
// device, with whatever opens the loader by name, and with other C++ code.
const SHARED_BY_NAME = /^lib(wgpu_native|vulkan|stdc\+\+)/;

export const elf: BinaryFormat = {
  // libgcc_s is part of the system, as glibc itself loads it.
  needed: (binary) => matches(run("patchelf", "--print-needed", binary), /^(?!libgcc_s)(.+)$/gm),
  rename: (name) => (SHARED_BY_NAME.test(name) ? name : name.replace(".so", "-gunnel.so")),
  relink(binary, folder, bundled) {
    run(run("cc", "-print-prog-name=strip").trim(), "--strip-unneeded", binary);
    const renamed = this.needed(binary).filter((name) => bundled.has(name) && name !== this.rename(name));
    const changes = renamed.flatMap((name) => ["--replace-needed", name, this.rename(name)]);
    if (!folder) changes.push("--set-soname", basename(binary));
    if (changes.length > 0) run("patchelf", ...changes, binary);
    run("patchelf", "--set-rpath", `$ORIGIN/${folder}`, binary);
  },
};

export const machO: BinaryFormat = {
  needed: (binary) => matches(run("otool", "-L", binary), /^\t@rpath\/(.+) \(/gm),
  rename: (name) => name,
  relink(binary, folder) {
    for (const path of matches(run("otool", "-l", binary), /^ +path (.+) \(offset/gm))
      run("install_name_tool", "-delete_rpath", path, binary);
    run("install_name_tool", "-add_rpath", `@loader_path/${folder}`, binary);
    run("codesign", "--force", "--sign", "-", binary);
  },
};

export const portableExecutable: BinaryFormat = {
  // The universal C runtime is part of Windows.
  needed: (binary) =>
    matches(run("x86_64-w64-mingw32-objdump", "-p", binary), /DLL Name: (?!api-ms-|ucrtbase)(.+)/g).map((name) =>
      name.toLowerCase(),
    ),
  rename: (name) => name,
  relink() {},
};

/** All that `binaries` load from `folders`, directly or not. Any other library is the system's. */
export function findLibraries(format: BinaryFormat, binaries: string[], folders: string[]): Libraries {
  const found: Libraries = new Map();
  const waiting = [...binaries];
  for (const binary of waiting)
    for (const name of format.needed(binary)) {
      const file = folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
      if (!file || found.has(name)) continue;
      found.set(name, file);
      waiting.push(file);
    }
  return found;
}

/** Copies `libraries` into `folder` through `edit`, and makes them and `binaries` load those copies. */
export function bundle(
  format: BinaryFormat,
  binaries: string[],
  libraries: Libraries,
  folder: string,
  edit: (name: string, bytes: Buffer) => void = () => {},
): void {
  mkdirSync(folder, { recursive: true });
  for (const [name, file] of libraries) {
    const [copy, bytes] = [join(folder, format.rename(name)), readFileSync(file)];
    edit(name, bytes);
    writeFileSync(copy, bytes);
    chmodSync(copy, 0o755);
    format.relink(copy, "", libraries);
  }
  for (const binary of binaries) format.relink(binary, relative(dirname(binary), folder), libraries);
}

/**
 * Replaces a path in a binary's C strings. conda has written its environment's path over a longer one, so a string can
 * grow into the zeros that were left behind it.
 */
export function replacePath(bytes: Buffer, from: string, to: string): void {
  const [before, after] = [from, to].map((path) => Buffer.from(path).toString("latin1")) as [string, string];
  for (let start = bytes.indexOf(from); start >= 0;) {
    const end = bytes.indexOf(0, start);
    const replaced = bytes.toString("latin1", start, end).split(before).join(after);
    if (bytes.subarray(end, start + replaced.length + 1).some((byte) => byte !== 0))
      throw new Error(`${to} is too long a path for the libraries; choose a shorter one`);
    bytes.fill(0, start, end).write(replaced, start, "latin1");
    start = bytes.indexOf(from, start + replaced.length);
  }
}
