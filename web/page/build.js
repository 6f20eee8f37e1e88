// Writes the page, with the built npm package beside it, into dist/.
// With `--server FOLDER`, writes there the page that talks to `gunnel serve`, which needs no package.
import { build } from "esbuild";
import { createHash } from "node:crypto";
import { cp, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const { server } = parseArgs({ options: { server: { type: "string" } } }).values;
const out = server ? resolve(server) : "dist";
process.chdir(fileURLToPath(new URL(".", import.meta.url)));
await rm(out, { recursive: true, force: true });

/** For each file under `folder`, its hash as `integrity` takes it. */
async function hashesOf(folder) {
  const hashes = {};
  for (const name of (await readdir(folder)).sort()) {
    const path = `${folder}/${name}`;
    if ((await stat(path)).isFile())
      hashes[name] = `sha256-${createHash("sha256")
        .update(await readFile(path))
        .digest("base64")}`;
    else for (const [inner, hash] of Object.entries(await hashesOf(path))) hashes[`${name}/${inner}`] = hash;
  }
  return hashes;
}

const versionOf = (...values) => createHash("sha256").update(JSON.stringify(values)).digest("hex").slice(0, 12);

// The package stays out of the bundle, since it finds its worker and its wasm by their place beside it.
// Its folder is named for its version, so that a tab which stays open through an update gets no mixed files.
const packageFolder = server ? "" : `gunnel-${versionOf(await hashesOf("../dist"))}`;
const packageBeside = {
  name: "gunnel",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^gunnel$/ }, () => ({ path: `./${packageFolder}/index.js`, external: true })),
};

const common = { absWorkingDir: process.cwd(), outdir: out, target: "es2022", minify: true };
const { metafile } = await build({
  ...common,
  entryPoints: [
    { in: server ? "src/server-main.ts" : "src/main.ts", out: "page" },
    { in: "styles/page.css", out: "page" },
  ],
  bundle: true,
  splitting: true,
  format: "esm",
  metafile: true,
  plugins: [packageBeside],
});
await cp("icon.svg", `${out}/icon.svg`);

const libraries = new Set(Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/[^/]+/.exec(path) ?? []));
const licences = [await readFile("../../LICENSE", "utf8")];
for (const folder of libraries) {
  const name = (await readdir(folder)).find((file) => /^licen[cs]e/i.test(file));
  licences.push(`==> ${folder.split("/").at(-1)} <==\n${await readFile(`${folder}/${name}`, "utf8")}`);
}
await writeFile(`${out}/LICENSES.txt`, licences.join("\n"));

const html = await readFile("index.html", "utf8");
if (server) {
  // It is of no use without its server, so it is neither stored nor installed.
  const forServer = html
    .replace('data-backend="browser"', 'data-backend="server"')
    .replace(/ *<link rel="manifest".*\n/, "");
  await writeFile(`${out}/index.html`, forServer);
} else {
  await cp("../dist", `${out}/${packageFolder}`, { recursive: true, filter: (path) => !path.endsWith(".ts") });
  await cp("manifest.json", `${out}/manifest.json`);
  const files = await hashesOf(out);
  const version = versionOf(files, html, await readFile("service-worker.js", "utf8"));
  const define = { VERSION: JSON.stringify(version), FILES: JSON.stringify(files) };
  await build({ ...common, entryPoints: ["service-worker.js"], define });
  await writeFile(`${out}/index.html`, html.replace("<html ", `<html data-version="${version}" `));
}
