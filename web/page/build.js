// Writes the page, with the built npm package beside it, into dist/.
// With `--server FOLDER`, writes there the page that talks to `gunnel serve`, which needs no package.
import { build } from "esbuild";
import { cp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const { server } = parseArgs({ options: { server: { type: "string" } } }).values;
const out = server ? resolve(server) : "dist";
process.chdir(fileURLToPath(new URL(".", import.meta.url)));
await rm(out, { recursive: true, force: true });

// The package stays out of the bundle, since it finds its worker and its wasm by their place beside it.
const packageBeside = {
  name: "gunnel",
  setup: (bundler) => bundler.onResolve({ filter: /^gunnel$/ }, () => ({ path: "./gunnel/index.js", external: true })),
};

const { metafile } = await build({
  entryPoints: [
    { in: server ? "src/server-main.ts" : "src/main.ts", out: "page" },
    { in: "styles/page.css", out: "page" },
  ],
  absWorkingDir: process.cwd(),
  outdir: out,
  bundle: true,
  splitting: true,
  format: "esm",
  target: "es2022",
  minify: true,
  metafile: true,
  plugins: [packageBeside],
});

if (!server) await cp("../dist", "dist/gunnel", { recursive: true, filter: (path) => !path.endsWith(".ts") });
await cp("icon.svg", `${out}/icon.svg`);
const html = await readFile("index.html", "utf8");
await writeFile(`${out}/index.html`, server ? html.replace('data-backend="browser"', 'data-backend="server"') : html);

const libraries = new Set(Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/[^/]+/.exec(path) ?? []));
const licences = [await readFile("../../LICENSE", "utf8")];
for (const folder of libraries) {
  const name = (await readdir(folder)).find((file) => /^licen[cs]e/i.test(file));
  licences.push(`==> ${folder.split("/").at(-1)} <==\n${await readFile(`${folder}/${name}`, "utf8")}`);
}
await writeFile(`${out}/LICENSES.txt`, licences.join("\n"));
