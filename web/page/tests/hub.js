// Stands in for huggingface.co and its CDN, on loopback, as the Hub answers a page: a small file is redirected on the
// same host and a large one to another origin, and a gated repository is listed but refuses its files.
import { execFileSync } from "node:child_process";
import { createHash, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { temporaryFolder } from "../../tests/harness.js";

const [HUB, CDN] = ["huggingface.co", "cdn.hub.test"];
const COMMIT = "c0ffee".padEnd(40, "0");
const EXPOSED = "X-Repo-Commit,X-Error-Code,ETag,Accept-Ranges,Content-Range,X-Linked-Size,X-Linked-ETag";

function makeCertificate() {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(temporaryFolder(), name));
  const words = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=${HUB}`.split(" ");
  execFileSync("openssl", [...words, "-keyout", key, "-out", cert], { stdio: "ignore" });
  return { key: readFileSync(key), cert: readFileSync(cert) };
}

function sendRange(bytes, request, response) {
  const start = Number(/\d+/.exec(request.headers.range) ?? 0);
  const range = `bytes ${start}-${bytes.length - 1}/${bytes.length}`;
  response.writeHead(206, {
    "Content-Length": bytes.length - start,
    "Content-Range": range,
    ETag: `"${bytes.length}"`,
  });
  response.end(bytes.subarray(start));
}

function answer(repositories, request, response) {
  const { hostname, pathname } = new URL(request.url, `https://${request.headers.host}`);
  const [, route, name, file] =
    /^(\/api\/models|\/api\/resolve-cache\/models|\/signed)?\/([^/]+\/[^/]+)\/.*?([^/]*)$/.exec(pathname) ?? [];
  const repository = repositories[name];
  // After a redirect to another origin, a browser sends `Origin: null`.
  response.setHeader(
    "Access-Control-Allow-Origin",
    hostname === CDN ? "*" : (request.headers.origin ?? `https://${HUB}`),
  );
  response.setHeader("Access-Control-Expose-Headers", hostname === CDN ? "Content-Range,ETag" : EXPOSED);
  if (!repository) return response.writeHead(401).end(); // an absent repository looks like a private one
  if (repository.status) return response.writeHead(repository.status).end();
  const { files, gated = false } = repository;
  if (route === "/api/models")
    return response.end(
      JSON.stringify({ sha: COMMIT, gated, siblings: Object.keys(files).map((rfilename) => ({ rfilename })) }),
    );
  if (gated) return response.writeHead(401, { "X-Error-Code": "GatedRepo" }).end();
  if (!files[file]) return response.writeHead(404, { "X-Error-Code": "EntryNotFound" }).end();
  if (route) return sendRange(files[file], request, response);
  response.setHeader("X-Repo-Commit", COMMIT);
  if (file.endsWith(".json"))
    return response.writeHead(307, { Location: `/api/resolve-cache/models/${name}/${COMMIT}/${file}` }).end();
  response.setHeader("X-Linked-Size", files[file].length);
  response.writeHead(302, { Location: `https://${CDN}/signed/${name}/${file}?Expires=${Date.now()}` }).end();
}

/** A test adds to `repositories`, by name: `{ files, gated }`, or `{ status }` for one that fails. */
export async function startHub() {
  const certificate = makeCertificate();
  const hub = { repositories: {}, requests: [] };
  const server = createServer(certificate, (request, response) => {
    hub.requests.push(`${request.headers.host}${request.url}`);
    answer(hub.repositories, request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const publicKey = new X509Certificate(certificate.cert).publicKey.export({ type: "spki", format: "der" });
  return Object.assign(hub, {
    hostRules: [HUB, CDN].map((host) => `MAP ${host} 127.0.0.1:${server.address().port}`),
    trustFlag: `--ignore-certificate-errors-spki-list=${createHash("sha256").update(publicKey).digest("base64")}`,
    close: () => server.close().closeAllConnections(),
  });
}
