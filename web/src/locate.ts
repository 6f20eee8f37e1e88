// From a URL or an `hf:` name to where a model's files are.
import type { Core } from "./core.js";
import { Download, refusal } from "./download.js";
import { messageOf } from "./platform.js";
import { type Patience, withinRateLimit } from "./rate_limit.js";
import { GunnelError, type LoadOptions } from "./types.js";

const HUB = "https://huggingface.co";
const HUB_NAME = /^hf:(?:\/\/)?([\w-][\w.-]*\/[\w-][\w.-]*)(?:[:/](.*))?$/i;

export interface Place {
  name: string;
  /** Of the GGUF file, or of the folder with a final slash. */
  url: string;
  /** The GGUF file's name, or null for a folder. */
  entry: string | null;
  /** For an `hf:` name: the hub, and the files of the commit that `url` is pinned to. */
  hub?: { endpoint: string; files: string[] };
}

export function isHubName(source: string): boolean {
  return /^hf:/i.test(source);
}

export function hubEndpoint(options: LoadOptions): string {
  return (options.hub?.endpoint ?? HUB).replace(/\/+$/, "");
}

export function headersFor(url: string, options: LoadOptions): Record<string, string> {
  const token = options.hub?.token;
  return token && url.startsWith(`${hubEndpoint(options)}/`) ? { Authorization: `Bearer ${token}` } : {};
}

/** An `hf:` name as it is, and a URL made absolute. The Hub's pages stand for what they show. */
export function canonical(source: string): string {
  if (isHubName(source)) return source;
  const base = globalThis.document?.baseURI ?? globalThis.location?.href;
  if (!source.trim() || !URL.canParse(source, base))
    throw new GunnelError("argument", `"${source}" names no model; give a URL, or hf:owner/name`);
  const url = new URL(source, base);
  url.hash = "";
  if (url.origin !== HUB) return url.href;
  const repository = /^\/([^/]+\/[^/]+)(\/tree\/main)?\/?$/.exec(url.pathname)?.[1];
  url.pathname = url.pathname.replace(/^(\/[^/]+\/[^/]+)\/blob\//, "$1/resolve/");
  return repository ? `hf:${repository}` : url.href;
}

function encodePath(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}

function lastName(url: string): string {
  const name = /([^/]*)\/?$/.exec(new URL(url).pathname)![1]!;
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

/** A file beside the entry, with the same query. */
export function urlOf(place: Pick<Place, "url" | "entry">, file: string): string {
  if (file === place.entry) return place.url;
  return new URL(`./${encodePath(file)}`, place.url).href + new URL(place.url).search;
}

async function describeRepository(repository: string, options: LoadOptions, patience: Patience) {
  const url = `${hubEndpoint(options)}/api/models/${repository}/revision/main`;
  const { signal } = patience;
  try {
    const request = () => fetch(url, { headers: headersFor(url, options), signal });
    const response = await withinRateLimit(url, request, patience);
    if (response.status === 401 || response.status === 404)
      throw new GunnelError("io", `the Hub has no ${repository}; check the name, or give hub.token if it is private`);
    if (!response.ok) throw refusal(url, response.status);
    const { sha, siblings } = (await response.json()) as { sha: string; siblings: { rfilename: string }[] };
    return { commit: encodeURIComponent(sha), files: siblings.map((sibling) => sibling.rfilename) };
  } catch (cause) {
    signal.throwIfAborted();
    if (cause instanceof GunnelError) throw cause;
    throw new GunnelError("io", `cannot look up ${repository} (${messageOf(cause)}); check the connection`, { cause });
  }
}

async function locateOnHub(source: string, core: Core, options: LoadOptions, patience: Patience): Promise<Place> {
  const [, repository, selector = ""] = HUB_NAME.exec(source) ?? [];
  if (!repository)
    throw new GunnelError(
      "argument",
      `"${source}" names no Hugging Face model; write hf:owner/name, hf:owner/name:Q4_K_M or hf:owner/name:file.gguf`,
    );
  const { commit, files } = await describeRepository(repository, options, patience);
  const listing = JSON.stringify(Object.fromEntries(files.map((file) => [file, true])));
  const gguf = core.ask<string | null>("choose", repository, selector, listing);
  const endpoint = hubEndpoint(options);
  const url = `${endpoint}/${repository}/resolve/${commit}/${encodePath(gguf ?? "")}`;
  const folder = gguf?.slice(0, gguf.lastIndexOf("/") + 1) ?? "";
  const beside = files.filter((file) => file.startsWith(folder)).map((file) => file.slice(folder.length));
  return { name: repository, url, entry: gguf?.slice(folder.length) ?? null, hub: { endpoint, files: beside } };
}

export async function locate(source: string, core: Core, options: LoadOptions, patience: Patience): Promise<Place> {
  if (isHubName(source)) return locateOnHub(source, core, options, patience);
  const name = lastName(source);
  const file = { name, url: source, entry: name };
  const folder = (url: string) => ({ name: lastName(url), url, entry: null });
  if (new URL(source).pathname.endsWith("/")) return folder(source);
  if (/\.(json|safetensors)$/i.test(name)) return folder(urlOf(file, ""));
  if (/\.gguf$/i.test(name) || !/^https?:/.test(source)) return file;
  const probe = new Download(source, headersFor(source, options), false, patience);
  const exists = await probe.open().finally(() => probe.close());
  return exists ? file : folder(urlOf({ url: source, entry: null }, `${name}/`));
}
