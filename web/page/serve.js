// Serves dist/ on loopback. It never moves to a free port, as browsers keep chats and models by address.
import { context } from "esbuild";
import { fileURLToPath } from "node:url";

const port = Number(process.argv[2]);
const server = await context({});
try {
  await server.serve({ host: "127.0.0.1", port, servedir: fileURLToPath(new URL("dist", import.meta.url)) });
  console.log(`The chat page is at http://127.0.0.1:${port}/ (Ctrl-C stops it)`);
} catch (error) {
  console.error(`Cannot serve the page: ${error.message}. Choose another port with make demo PORT=number.`);
  await server.dispose();
  process.exitCode = 1;
}
