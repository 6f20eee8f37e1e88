import { App } from "./app.ts";
import { browserBackend } from "./browser-backend.ts";
import { keepForOffline } from "./offline.ts";

await Promise.all([new App(browserBackend).start(), keepForOffline()]);
