// Stores the page's own files, a whole version at a time. Models are not its business: the engine stores those.
/* global VERSION, FILES -- build.js defines them; FILES gives each file's hash, as for `integrity` */

const { scope } = self.registration;
const PREFIX = `gunnel-page ${scope} `;
const CACHE = PREFIX + VERSION;

const windows = () =>
  self.clients.matchAll({ includeUncontrolled: true }).then((all) => all.filter(({ url }) => url.startsWith(scope)));

// A host that is halfway through a deployment fails the hashes, and the old version stays.
async function store() {
  const requests = Object.entries(FILES).map(
    ([path, integrity]) => new Request(path, { integrity, cache: "no-cache" }),
  );
  const page = await fetch(scope, { cache: "no-cache" }); // hosts add to HTML, so it has no hash
  if (!(await page.clone().text()).includes(VERSION)) throw new Error("index.html is of another version");
  const cache = await caches.open(CACHE);
  await cache.addAll(requests);
  await cache.put(scope, new Response(page.body, page));
  await self.skipWaiting();
}

async function takeOver() {
  await self.clients.claim();
  for (const client of await windows()) client.postMessage(VERSION);
}

// A tab that is still open in an old version may yet ask for its files, whose names differ from the new ones.
async function removeOldVersions() {
  const names = await caches.keys();
  if ((await windows()).length > 1 || self.registration.installing || self.registration.waiting) return;
  for (const name of names) if (name.startsWith(PREFIX) && name !== CACHE) await caches.delete(name);
}

async function answer(request, address) {
  const stored = await caches.match(address, { cacheName: CACHE, ignoreVary: true });
  return stored ?? (await caches.match(address, { ignoreVary: true })) ?? fetch(request);
}

self.addEventListener("install", (event) => event.waitUntil(store()));
self.addEventListener("activate", (event) => event.waitUntil(takeOver()));

// Each page tells its version when it opens.
self.addEventListener("message", (event) => {
  if (event.data === VERSION) event.waitUntil(removeOldVersions());
  else event.source.postMessage(VERSION);
});

self.addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.method !== "GET" || !request.url.startsWith(scope)) return;
  const path = request.url.slice(scope.length).replace(/[?#].*/, "");
  if (path === "" || path === "index.html") event.respondWith(answer(request, scope));
  else if (Object.hasOwn(FILES, path) || /\.(js|wasm)$/.test(path)) event.respondWith(answer(request, scope + path));
});
