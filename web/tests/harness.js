// What the web tests share: tiny models, servers on loopback, and browsers on a software GPU.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { homedir, tmpdir } from "node:os";
import { delimiter, extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const DIST = join(ROOT, "web/dist");
/** What the model `scripted/` answers to any chat. It goes on from a digit for ever: "0" leads to "1234…". */
export const REPLY = "Hi, café!";

// Dawn and Firefox take lavapipe from the project's environment, unless another driver is named.
const lavapipe = join(resolve(ROOT, process.env.GUNNEL_ENV ?? ".env"), "share/vulkan/icd.d");
if (existsSync(lavapipe)) process.env.VK_DRIVER_FILES ??= join(lavapipe, readdirSync(lavapipe)[0]);
// Tiny models spend their time in its compiler, which is much faster without its optimizers. The preload reaches only
// the programs that a test starts; `make test-web` gives it to Node too.
process.env.GALLIVM_PERF = "nopt";
const quickCompiler = join(ROOT, "build/tests/libquick_compiler.so");
if (existsSync(quickCompiler)) process.env.LD_PRELOAD = quickCompiler;
// Its cache stays where it is when a test moves HOME or XDG_CACHE_HOME.
process.env.MESA_SHADER_CACHE_DIR ??= process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");

/** Removed when the process ends. */
export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "gunnel-web-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/**
 * A folder with the models of models.py: `scripted/`, `thinker/`, `caller/` (which writes at random, and knows tools),
 * `bert.gguf`, `reranker.gguf`, `random.gguf` (11 MB), its shards, its `adapter/`, and `other.gguf`.
 */
export function makeModels() {
  const folder = temporaryFolder();
  execFileSync("python", [join(ROOT, "web/tests/models.py"), folder], { stdio: "inherit" });
  return folder;
}

/** A folder with the models and pictures of tests/oracle/colour_model.py. */
export function makeColourModels() {
  const folder = temporaryFolder();
  execFileSync("python", [join(ROOT, "tests/oracle/colour_model.py"), folder], { stdio: "inherit" });
  return folder;
}

export function findProgram(variable, ...names) {
  const paths = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const found = process.env[variable] ?? paths.find(existsSync);
  if (!found) throw new Error(`${names[0]} is not on PATH; install it, or name it in ${variable}`);
  return found;
}

const TYPES = {
  ".css": "text/css",
  ".html": "text/html",
  ".js": "text/javascript",
  ".json": "application/json",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

/**
 * Serves folders under URL prefixes, `{ "/models/": folder }`, to any origin and with ranges. A test may set
 * `cutAt` (a file offset at which every response breaks off), `ranges`, and `intercept(request, response)`, which
 * returns true when it has answered. `requests` and `sent` tell what was asked for, and how many bytes were sent.
 */
export async function serve(folders) {
  const state = { cutAt: Infinity, ranges: true, intercept: undefined, requests: [], sent: 0 };
  const server = createServer((request, response) => {
    const path = decodeURIComponent(new URL(request.url, "http://localhost").pathname);
    state.requests.push({ method: request.method, path, headers: request.headers });
    response.setHeader("Access-Control-Allow-Origin", "*");
    if (state.intercept?.(request, response)) return;
    const prefix = Object.keys(folders).findLast((candidate) => path.startsWith(candidate));
    const file = prefix && join(folders[prefix], path.slice(prefix.length), path.endsWith("/") ? "index.html" : "");
    if (!file || !statSync(file, { throwIfNoEntry: false })?.isFile()) return response.writeHead(404).end();
    sendFile(file, request, response, state);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(state, {
    url: `http://127.0.0.1:${server.address().port}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  });
}

function sendFile(file, request, response, state) {
  const bytes = readFileSync(file);
  const range = state.ranges && /^bytes=(\d+)-$/.exec(request.headers.range ?? "");
  const start = range ? Number(range[1]) : 0;
  response.writeHead(range ? 206 : 200, {
    "Content-Type": TYPES[extname(file)] ?? "application/octet-stream",
    "Content-Length": bytes.length - start,
    "Last-Modified": statSync(file).mtime.toUTCString(),
    ...(range && { "Content-Range": `bytes ${start}-${bytes.length - 1}/${bytes.length}` }),
  });
  if (request.method === "HEAD") return response.end();
  const body = bytes.subarray(start, state.cutAt);
  state.sent += body.length;
  if (state.cutAt >= bytes.length) return response.end(body);
  response.flushHeaders();
  response.write(body, () => response.socket?.end());
}

/** WebGPU is on. The server at `url` is the proxy for all that Firefox asks of the internet, and answers none of it. */
export function firefoxPreferences(url) {
  const port = Number(new URL(url).port);
  return {
    "dom.webgpu.enabled": true,
    "gfx.webgpu.ignore-blocklist": true,
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.http_port": port,
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.ssl_port": port,
    "network.proxy.allow_bypass": false,
    "network.proxy.failover_direct": false,
    "network.captive-portal-service.enabled": false,
    "network.connectivity-service.enabled": false,
    "network.dns.disablePrefetch": true,
    "network.trr.mode": 5,
  };
}

export const SOFTWARE_GPU_FLAGS = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--disable-quic"];

/** Headless Chromium with WebGPU on SwiftShader, as a Playwright browser. Each of its contexts has empty storage. */
export function launchChromium(...flags) {
  return chromium.launch({
    executablePath: findProgram("CHROMIUM", "chromium", "chromium-browser", "google-chrome"),
    args: [...SOFTWARE_GPU_FLAGS, ...flags],
  });
}

/** Serves the package under /gunnel/, and at / an empty page that has it as `window.gunnel`. */
export function servePackage() {
  return serve({ "/": join(ROOT, "web/tests/site"), "/gunnel/": DIST });
}
