// Has service-worker.js store the page, and tells when a new version has arrived.
import { notify } from "./notices.ts";

export async function keepForOffline(): Promise<void> {
  if (!("serviceWorker" in navigator)) return;
  const { serviceWorker } = navigator;
  const version = document.documentElement.dataset["version"];
  serviceWorker.addEventListener("message", ({ data: stored }) => {
    if (stored === version) return;
    notify("version", {
      text: "A new version of this page is ready.",
      actions: { "Reload the page": () => location.reload() },
    });
  });
  serviceWorker.controller?.postMessage(version);
  // A private window may refuse, and the page then needs its host.
  await serviceWorker.register("service-worker.js").catch(() => undefined);
}
