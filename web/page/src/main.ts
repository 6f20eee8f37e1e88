import { App } from "./app.ts";
import { browserBackend } from "./browser-backend.ts";

await new App(browserBackend).start();
