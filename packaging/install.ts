// Installs a build under a prefix, with all that it loads from the conda environment, so that it needs neither again.
//
//   node packaging/install.ts --build FOLDER --environment FOLDER --prefix FOLDER [--root FOLDER]
//                             [--vulkan loader|lavapipe] [--in-place] [--licences]
//
// --root is DESTDIR. --vulkan adds the loader, or that and a software driver, which the loader finds by itself in a
// copy that stays --in-place.
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { readCommandLine } from "./commands.ts";
import { bashCompletions, fishCompletions, zshCompletions } from "./completions.ts";
import { bundle, elf, findLibraries, machO, replacePath, type Libraries } from "./libraries.ts";
import { condaComponents, crateComponents, writeLicences } from "./licences.ts";
import { manualPage } from "./manual.ts";
import { run } from "./run.ts";

const [text, flag] = [{ type: "string", default: "" }, { type: "boolean" }] as const;
const { values: options } = parseArgs({
  options: { build: text, environment: text, prefix: text, root: text, vulkan: text, "in-place": flag, licences: flag },
});
const linux = process.platform === "linux";
const format = linux ? elf : machO;
const environment = resolve(options.environment);
const prefix = resolve(options.root + resolve(options.prefix));
const bundleFolder = join(prefix, "lib/gunnel");

function write(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

/** These are opened by name at run time, so no binary lists them. */
function vulkanLibraries(): Libraries {
  const names = { loader: ["libvulkan.so.1"], lavapipe: ["libvulkan.so.1", "libvulkan_lvp.so"] }[options.vulkan];
  return new Map((linux && names ? names : []).map((name) => [name, join(environment, "lib", name)]));
}

function writeLavapipeManifest(): void {
  const drivers = join(environment, "share/vulkan/icd.d");
  const name = readdirSync(drivers).find((name) => name.startsWith("lvp_icd"))!;
  const manifest = JSON.parse(readFileSync(join(drivers, name), "utf8")) as { ICD: { library_path: string } };
  manifest.ICD.library_path = "../../../libvulkan_lvp.so";
  write(join(bundleFolder, "share/vulkan/icd.d/lavapipe.json"), JSON.stringify(manifest));
}

function buildStandIn(folder: string): void {
  const name = linux ? "libpsl.so.5" : "libpsl.5.dylib";
  const versions = linux ? [] : ["-Wl,-headerpad_max_install_names,-compatibility_version,99,-current_version,99"];
  run(
    "cc",
    "-shared",
    "-fPIC",
    ...versions,
    join(import.meta.dirname, "no_public_suffixes.c"),
    "-o",
    join(folder, name),
  );
}

// The libraries look in their environment for certificates, settings and plug-ins. On another machine, or once it is
// gone, anyone might make that path; only root can write to those that take its place.
function forgetEnvironment(name: string, bytes: Buffer): void {
  const ownDrivers = options["in-place"] && name === "libvulkan.so.1";
  for (const path of new Set([realpathSync(environment), environment])) {
    replacePath(bytes, `${path}/share/terminfo`, "/etc/terminfo:/lib/terminfo:/usr/share/terminfo");
    replacePath(bytes, path, ownDrivers ? resolve(options.prefix, "lib/gunnel") : "/usr");
  }
}

function bundleLibraries(binaries: string[]): Libraries {
  const standIns = mkdtempSync(join(tmpdir(), "gunnel-"));
  try {
    buildStandIn(standIns);
    const vulkan = vulkanLibraries();
    const found = findLibraries(format, [...binaries, ...vulkan.values()], [standIns, join(environment, "lib")]);
    const libraries = new Map([...found, ...vulkan]);
    rmSync(bundleFolder, { recursive: true, force: true });
    bundle(format, binaries, libraries, bundleFolder, forgetEnvironment);
    if (vulkan.has("libvulkan_lvp.so")) writeLavapipeManifest();
    return new Map([...libraries].filter(([, file]) => dirname(file) !== standIns));
  } finally {
    rmSync(standIns, { recursive: true });
  }
}

function writeHelp(program: string): void {
  const commandLine = readCommandLine(program);
  write(join(prefix, "share/man/man1/gunnel.1"), manualPage(commandLine));
  write(join(prefix, "share/bash-completion/completions/gunnel"), bashCompletions(commandLine));
  write(join(prefix, "share/zsh/site-functions/_gunnel"), zshCompletions(commandLine));
  write(join(prefix, "share/fish/vendor_completions.d/gunnel.fish"), fishCompletions(commandLine));
}

function gatherLicences(libraries: Libraries): void {
  const files = new Map([...libraries].map(([name, file]) => [format.rename(name), file]));
  files.set("", join(environment, "bin/rustc")); // for its standard library
  const crates = crateComponents(join(import.meta.dirname, "../src/gpu/wgpu/Cargo.toml"));
  const components = [...condaComponents(environment, files), ...crates];
  writeLicences(join(prefix, "share/doc/gunnel"), components, join(options.build, "page"));
}

// CMake would leave alone a copy that it took for up to date, though that is no longer linked as the build is.
process.env.CMAKE_INSTALL_ALWAYS = "1";
delete process.env.DESTDIR;
run("cmake", "--install", options.build, "--component", "Unspecified", "--strip", "--prefix", prefix);
const program = join(prefix, "bin/gunnel");
const library = join(prefix, "lib", basename(realpathSync(join(prefix, `lib/libgunnel.${linux ? "so" : "dylib"}`))));
const libraries = bundleLibraries([program, library]);
writeHelp(program);
if (options.licences) gatherLicences(libraries);
