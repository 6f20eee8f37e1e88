// For tests of the page's logic in Node.
import { build } from "esbuild";
import { fileURLToPath } from "node:url";

/** All that these modules of src/ export. */
export async function importSources(...modules) {
  const { outputFiles } = await build({
    stdin: {
      contents: modules.map((name) => `export * from "./${name}.ts";`).join("\n"),
      resolveDir: fileURLToPath(new URL("../src", import.meta.url)),
    },
    bundle: true,
    format: "esm",
    write: false,
  });
  return import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
}

export function seeded(seed) {
  return (limit) => (seed = (seed * 48271) % 2147483647) % limit;
}
