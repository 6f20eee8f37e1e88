// Writes the page, with the built npm package beside it, into dist/.
import { build } from "esbuild";
import { cp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL(".", import.meta.url)));
await rm("dist", { recursive: true, force: true });

// The package stays out of the bundle, since it finds its worker and its wasm by their place beside it.
const packageBeside = {
  name: "gunnel",
  setup: (bundler) => bundler.onResolve({ filter: /^gunnel$/ }, () => ({ path: "./gunnel/index.js", external: true })),
};

const { metafile } = await build({
  entryPoints: [
    { in: "src/main.ts", out: "page" },
    { in: "styles/page.css", out: "page" },
  ],
  absWorkingDir: process.cwd(),
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  target: "es2022",
  minify: true,
  metafile: true,
  plugins: [packageBeside],
});

await cp("../dist", "dist/gunnel", { recursive: true, filter: (path) => !path.endsWith(".ts") });
for (const name of ["index.html", "icon.svg"]) await cp(name, `dist/${name}`);

const libraries = new Set(Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/[^/]+/.exec(path) ?? []));
const licences = [await readFile("../../LICENSE", "utf8")];
for (const folder of libraries) {
  const name = (await readdir(folder)).find((file) => /^licen[cs]e/i.test(file));
  licences.push(`==> ${folder.split("/").at(-1)} <==\n${await readFile(`${folder}/${name}`, "utf8")}`);
}
await writeFile("dist/LICENSES.txt", licences.join("\n"));
