// Gathers the licences of what a package holds, from the packages that it came from.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { run } from "./run.ts";

export interface Component {
  name: string;
  version: string;
  licence: string;
  /** Where its source is. */
  home: string;
  /** Files or folders with the licence's text. */
  texts: string[];
  /** Its files in the package, unless it is compiled in. */
  files?: string[];
}

interface CondaRecord {
  name: string;
  version: string;
  license: string;
  files: string[];
  link: { source: string };
}

const readJson = <T>(path: string): T => JSON.parse(readFileSync(path, "utf8")) as T;

export function licenceFilesIn(folder: string): string[] {
  const names = readdirSync(folder).filter((name) => /^(licen[cs]e|copying|copyright|notice|unlicense)/i.test(name));
  return names.map((name) => join(folder, name));
}

function condaComponent(environment: string, record: CondaRecord, files: string[]): Component {
  const info = join(record.link.source, "info");
  if (!existsSync(info))
    throw new Error(`conda's cache no longer holds ${record.name}'s licence; remove ${environment} and try again`);
  const about = readJson<{ home?: string; homepage?: string }>(join(info, "about.json"));
  const installed = record.files.filter((file) => file.startsWith("share/licenses/"));
  const texts = [join(info, "licenses"), ...installed.map((file) => join(environment, file))].filter(existsSync);
  if (texts.length === 0) throw new Error(`the package ${record.name} has no licence file`);
  const home = `${about.home ?? about.homepage}, as built by conda-forge`;
  return { name: record.name, version: record.version, licence: record.license, home, texts, files };
}

/** The packages of a conda environment that installed the values of `files`, whose keys are their names in ours. */
export function condaComponents(environment: string, files: Map<string, string>): Component[] {
  const root = realpathSync(environment);
  const inside = [...files].map(([name, file]) => ({ name, path: relative(root, realpathSync(file)) }));
  const unclaimed = new Set(inside.filter(({ path }) => !path.startsWith("..")));
  const components: Component[] = [];
  for (const name of readdirSync(join(root, "conda-meta")).filter((name) => name.endsWith(".json"))) {
    const record = readJson<CondaRecord>(join(root, "conda-meta", name));
    const claimed = [...unclaimed].filter((file) => record.files.includes(file.path) && unclaimed.delete(file));
    const names = claimed.map((file) => file.name).filter((name) => name);
    if (claimed.length > 0) components.push(condaComponent(root, record, names));
  }
  for (const { path } of unclaimed) throw new Error(`no package of ${environment} owns ${path}, so it has no licence`);
  return components;
}

interface Crate {
  name: string;
  version: string;
  license: string;
  repository: string;
  source: string | null;
  manifest_path: string;
}

/** The crates that `manifest` is built from on this system. */
export function crateComponents(manifest: string): Component[] {
  const system = run("rustc", "--print", "host-tuple").trim();
  const query = ["--format-version=1", "--locked", `--filter-platform=${system}`, `--manifest-path=${manifest}`];
  const { packages } = JSON.parse(run("cargo", "metadata", "--quiet", ...query)) as { packages: Crate[] };
  return packages
    .filter((crate) => crate.source)
    .map(({ name, version, license, repository, manifest_path }) => {
      return { name, version, licence: license, home: repository, texts: licenceFilesIn(dirname(manifest_path)) };
    });
}

/** Writes THIRD-PARTY.txt into `folder`, with the texts under licences/. `page` is the built chat page's folder. */
export function writeLicences(folder: string, components: Component[], page: string): void {
  const all = join(folder, "licences");
  rmSync(all, { recursive: true, force: true });
  mkdirSync(all, { recursive: true });
  const entries = components.map(({ name, version, licence, home, texts, files }) => {
    for (const text of texts) cpSync(text, join(all, `${name}-${version}`, basename(text)), { recursive: true });
    return `${name} ${version}\n  Licence: ${licence}\n  Source: ${home}\n  In: ${files?.join(" ") || "gunnel itself"}\n`;
  });
  cpSync(join(page, "LICENSES.txt"), join(all, "chat-page.txt"));
  const preface = `This package holds the software below, and the chat page's libraries. Their licences are in licences/.
A library that is a file of its own may be replaced by another build of it.\n`;
  writeFileSync(join(folder, "THIRD-PARTY.txt"), [preface, ...entries.sort()].join("\n"));
}
