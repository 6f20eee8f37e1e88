// Puts gunnel.exe in a folder with the DLLs that it loads, and their licences.
//
//   node packaging/windows/gather.ts WINDOWS_ROOT ENVIRONMENT FOLDER
import { cpSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { bundle, findLibraries, portableExecutable } from "../libraries.ts";
import { condaComponents, licenceFilesIn, writeLicences, type Component } from "../licences.ts";
import { run } from "../run.ts";

const [root, environment, folder] = process.argv.slice(2) as [string, string, string];

function fromSource(name: string, licence: string, home: string, ...files: string[]): Component {
  const source = join(root, "sources", name);
  const version = readFileSync(join(source, "VERSION.debian"), "utf8").trim();
  return { name, version, licence, home, texts: licenceFilesIn(source), files };
}

const others: Component[] = [
  fromSource("jansson", "MIT", "https://github.com/akheron/jansson"),
  fromSource("utf8proc", "MIT", "https://github.com/JuliaStrings/utf8proc"),
  fromSource("libuv1", "MIT", "https://libuv.org"),
  fromSource("libmicrohttpd", "LGPL-2.1-or-later", "https://www.gnu.org/software/libmicrohttpd", "libmicrohttpd.dll"),
  fromSource("mpg123", "LGPL-2.1-only", "https://www.mpg123.de", "libmpg123.dll"),
  fromSource("libsoxr", "LGPL-2.1-or-later", "https://sourceforge.net/projects/soxr", "libsoxr.dll"),
  {
    name: "libsndfile",
    version: "1.2.2",
    licence: "LGPL-2.1-or-later, with codecs under the LGPL and BSD-3-Clause",
    home: "https://github.com/bastibe/libsndfile-binaries",
    texts: [join(root, "wheels/_soundfile_data/COPYING"), join(root, "wheels/licensing/license_notes.md")],
    files: ["sndfile.dll"],
  },
  {
    name: "mingw-w64",
    version: "runtime",
    licence: "ZPL-2.1 and others",
    home: "https://www.mingw-w64.org",
    texts: ["/usr/share/doc/mingw-w64-common/copyright"],
  },
  // The native environment has the same release.
  ...condaComponents(environment, new Map([["wgpu_native.dll", join(environment, "lib/libwgpu_native.so")]])),
];

rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
const program = join(folder, "gunnel.exe");
run("x86_64-w64-mingw32-strip", join(root, "gunnel/gunnel.exe"), "-o", program);
const libraries = findLibraries(
  portableExecutable,
  [program],
  [join(root, "built/bin"), join(root, "conda/Library/bin")],
);
bundle(portableExecutable, [program], libraries, folder);

const components = [...condaComponents(join(root, "conda"), libraries), ...others];
const covered = ["psl-5.dll", ...components.flatMap(({ files }) => files ?? [])];
for (const name of libraries.keys()) if (!covered.includes(name)) throw new Error(`${name} has no licence here`);
const shipped = components.filter(({ files }) => !files?.length || files.some((name) => libraries.has(name)));
writeLicences(folder, shipped, join(root, "gunnel/page"));
for (const name of ["LICENSE", "CHANGELOG.md"]) cpSync(name, join(folder, name));
cpSync("docs/install.md", join(folder, "install.md"));
